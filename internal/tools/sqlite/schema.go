package sqlite

import (
	"context"
	"encoding/json/jsontext"
	"io"
	"slices"
	"strings"

	"magpie/internal/sandbox"
	"magpie/internal/tool"
)

const (
	maxDatabases = 1000
	maxSchema    = 10000 // tables of a database, or columns of a table
)

type database struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

type databasesOut struct {
	Root      string     `json:"root"`
	Databases []database `json:"databases"`
	Note      string     `json:"note,omitempty"`
}

// listDatabases knows databases by their first bytes, since they go by any extension.
func (s *Service) listDatabases(ctx context.Context, _ struct{}) (databasesOut, error) {
	out := databasesOut{Root: s.Root.Dir()}
	tree, err := s.Root.OpenTree()
	if err != nil {
		return out, err
	}
	defer tree.Close()
	for queue := []string{"."}; len(queue) > 0 && out.Note == ""; queue = queue[1:] {
		found, folders, err := databasesIn(tree, queue[0])
		if err != nil && queue[0] == "." {
			return out, err
		}
		out.Databases, queue = append(out.Databases, found...), append(queue, folders...)
		if len(out.Databases) > maxDatabases || ctx.Err() != nil {
			out.Note = "there are too many files to list all; the others can still be opened by name"
		}
	}
	slices.SortFunc(out.Databases, func(a, b database) int { return strings.Compare(a.Name, b.Name) })
	out.Databases = out.Databases[:min(len(out.Databases), maxDatabases)]
	return out, nil
}

func databasesIn(tree *sandbox.Tree, name string) (found []database, folders []string, err error) {
	const magic = "SQLite format 3\x00"
	folder, err := tree.Folder(name)
	if err != nil {
		return nil, nil, err
	}
	defer folder.Close()
	entries, err := folder.Entries()
	for _, entry := range entries {
		if entry.Type.IsDir() {
			folders = append(folders, folder.Path(entry))
		} else if file, info, err := folder.Open(entry); err == nil {
			if head, _ := io.ReadAll(io.NewSectionReader(file, 0, int64(len(magic)))); string(head) == magic {
				found = append(found, database{folder.Path(entry), info.Size, info.Modified.Unix()})
			}
			file.Close()
		}
	}
	return found, folders, err
}

type tablesIn struct {
	Database string `json:"database"`
}

type tablesOut struct {
	Database string           `json:"database"`
	Tables   []jsontext.Value `json:"tables"`
	Note     string           `json:"note,omitempty"`
}

func (s *Service) listTables(ctx context.Context, in tablesIn) (tablesOut, error) {
	return withSession(ctx, s, in.Database, false, func(db *session) (tablesOut, error) {
		tables, err := s.lookUp(db, `SELECT name, type FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB ? ORDER BY name`, "sqlite_*")
		return tablesOut{db.database, tables.Rows, tables.Note}, err
	})
}

type describeIn struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

type describeOut struct {
	Database string           `json:"database"`
	Table    string           `json:"table"`
	Columns  []jsontext.Value `json:"columns"`
	// Definitions create the table, with its keys and comments, and its indexes and triggers.
	Definitions []jsontext.Value `json:"definitions"`
}

func (s *Service) describe(ctx context.Context, in describeIn) (describeOut, error) {
	return withSession(ctx, s, in.Database, false, func(db *session) (out describeOut, err error) {
		// Unlike table_info, this has generated columns. Hidden 1 marks a virtual table's inner ones.
		columns, err := s.lookUp(db, `SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_xinfo(?) WHERE hidden != 1`, in.Table)
		if err != nil {
			return out, err
		}
		if columns.RowCount == 0 {
			return out, tool.Errorf(tool.NotFound, "%q has no table %.80q; sqlite_list_tables shows the names", db.database, in.Table)
		}
		definitions, err := s.lookUp(db, `SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql NOT NULL`, in.Table)
		return describeOut{db.database, in.Table, columns.Rows, definitions.Rows}, err
	})
}

func (s *Service) lookUp(db *session, sql, param string) (Table, error) {
	stmt, _, err := db.Prepare(sql)
	if err != nil {
		return Table{}, err
	}
	defer stmt.Close()
	if err := stmt.BindText(1, param); err != nil {
		return Table{}, err
	}
	table := s.readRows(stmt, maxSchema)
	return table, stmt.Err()
}
