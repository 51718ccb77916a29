package sqlite

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ncruces/go-sqlite3"

	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	maxReply = 1 << 20
	maxCell  = 64 << 10
)

// Table is the rows that a statement gave.
type Table struct {
	Columns []string `json:"columns"`
	// Rows are objects, written by hand to keep the order of columns and all digits of numbers.
	Rows      []jsontext.Value `json:"rows"`
	RowCount  int              `json:"row_count"`
	Truncated bool             `json:"truncated"`
	Note      string           `json:"note,omitempty"`
}

// readRows steps stmt until it ends or a cap is reached. The caller checks stmt.Err.
func (s *Service) readRows(stmt *sqlite3.Stmt, maxRows int) Table {
	table := Table{Columns: columnNames(stmt)}
	cellRoom := min(maxCell, maxReply/max(1, len(table.Columns)))
	var notes []string
	for size := 0; stmt.Step(); table.RowCount++ {
		row, anyCut := []byte{'{'}, false
		for i, name := range table.Columns {
			if i > 0 {
				row = append(row, ',')
			}
			value, cut := s.cell(stmt, i, cellRoom)
			row, anyCut = append(append(appendString(row, name), ':'), value...), anyCut || cut
		}
		if size += len(row); table.RowCount == maxRows || size > maxReply && table.RowCount > 0 {
			notes = append(notes, fmt.Sprintf("there are more rows than fit one reply (%d rows, %d MiB); get the rest with LIMIT and OFFSET", maxRows, maxReply>>20))
			break
		}
		if table.Rows = append(table.Rows, append(row, '}')); anyCut && notes == nil {
			notes = append(notes, fmt.Sprintf("values longer than %d bytes are cut; get the rest with substr()", cellRoom))
		}
	}
	table.Truncated, table.Note = notes != nil, strings.Join(notes, "; ")
	return table
}

// columnNames numbers repeated names, as in id and id_2, since a row is an object.
func columnNames(stmt *sqlite3.Stmt) []string {
	names, taken := make([]string, stmt.ColumnCount()), map[string]bool{}
	for i := range names {
		names[i], _ = text.CutBytes(strings.ToValidUTF8(stmt.ColumnName(i), "\uFFFD"), 200)
		taken[names[i]] = true
	}
	seen := map[string]int{}
	for i, name := range names {
		if seen[name]++; seen[name] > 1 {
			for ; taken[names[i]]; seen[name]++ {
				names[i] = name + "_" + strconv.Itoa(seen[name])
			}
			seen[name]--
			taken[names[i]] = true
		}
	}
	return names
}

// cell is a value as JSON, with at most room bytes of its content.
func (s *Service) cell(stmt *sqlite3.Stmt, column, room int) (value []byte, cut bool) {
	switch stmt.ColumnType(column) {
	case sqlite3.INTEGER:
		return strconv.AppendInt(nil, stmt.ColumnInt64(column), 10), false
	case sqlite3.FLOAT:
		return floatValue(stmt.ColumnFloat(column)), false
	case sqlite3.TEXT:
		raw := stmt.ColumnRawText(column)
		if utf8.Valid(raw) {
			return textValue(string(raw[:min(len(raw), room+1)]), room)
		}
		if decoded, err := s.Decoder.Decode(raw, ""); err == nil { // older programs store GBK
			return textValue(decoded, room)
		}
		return blobValue(raw, room)
	case sqlite3.BLOB:
		return blobValue(stmt.ColumnRawBlob(column), room)
	}
	return []byte("null"), false
}

func floatValue(f float64) []byte {
	switch { // SQLite has no NaN, and JSON no infinity
	case math.IsInf(f, 1):
		return []byte(`"Infinity"`)
	case math.IsInf(f, -1):
		return []byte(`"-Infinity"`)
	}
	value := jsontext.AppendFloat(nil, f, 64)
	if !bytes.ContainsAny(value, ".e") {
		value = append(value, ".0"...)
	}
	return value
}

func textValue(s string, room int) ([]byte, bool) {
	s, cut := text.CutBytes(s, room)
	if cut {
		s += "\n...[truncated]"
	}
	return appendString(nil, s), cut
}

func blobValue(blob []byte, room int) ([]byte, bool) {
	value := base64.StdEncoding.AppendEncode([]byte(`{"base64":"`), blob[:min(len(blob), room)])
	if len(blob) > room {
		return fmt.Appendf(value, `","truncated":true,"size":%d}`, len(blob)), true
	}
	return append(value, `"}`...), false
}

func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // only invalid UTF-8 can fail, and it is replaced
	return dst
}

// bind fills the marks of stmt from the start of params, and returns those left over.
func bind(stmt *sqlite3.Stmt, params []jsontext.Value) ([]jsontext.Value, error) {
	marks := stmt.BindCount()
	if len(params) < marks {
		return nil, errParamCount()
	}
	for i, param := range params[:marks] {
		if err := bindOne(stmt, i+1, param); err != nil {
			return nil, err
		}
	}
	return params[marks:], nil
}

func bindOne(stmt *sqlite3.Stmt, mark int, param jsontext.Value) error {
	switch param.Kind() {
	case 'n':
		return stmt.BindNull(mark)
	case 't', 'f':
		return stmt.BindBool(mark, param.Kind() == 't')
	case '"':
		value, _ := jsontext.AppendUnquote(nil, param)
		return stmt.BindText(mark, string(value))
	case '0':
		if whole, err := strconv.ParseInt(string(param), 10, 64); err == nil {
			return stmt.BindInt64(mark, whole)
		}
		if number, err := strconv.ParseFloat(string(param), 64); err == nil && bytes.ContainsAny(param, ".eE") {
			return stmt.BindFloat(mark, number)
		}
		return tool.Errorf(tool.Invalid, "the parameter %.40s does not fit 64 bits; pass it as a string", string(param))
	}
	var blob map[string][]byte
	if err := tool.Unmarshal(param, &blob); err != nil || len(blob) != 1 || blob["base64"] == nil {
		return tool.Errorf(tool.Invalid, `params is a list of strings, numbers, nulls and {"base64":"..."} for a BLOB, not %.40s; pass JSON as a string`, string(param))
	}
	return stmt.BindBlob(mark, blob["base64"])
}

func errParamCount() error {
	return tool.Errorf(tool.Invalid, "params must be a list with exactly one value for each ? in the SQL")
}
