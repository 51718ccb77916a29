package sqlite

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"magpie/internal/sandbox"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

type args = map[string]any

const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n) "

// fixture has the database shop.db, and magpie.db and persona.md as protected files.
type fixture struct {
	tooltest.Box
	*Service
	dir string
}

func newFixture(t *testing.T) fixture {
	dir := filepath.Join(t.TempDir(), "a ?#% root")
	service := New(Options{Enabled: true, AllowWrite: true, MaxRows: 200, Timeout: time.Minute, Root: sandbox.New(dir, sandbox.Protected{
		Databases: []string{filepath.Join(dir, "magpie.db")}, ReadOnly: []string{filepath.Join(dir, "persona.md")},
	})})
	f := fixture{tooltest.New(t, service.Tools()), service, dir}
	f.Call("sqlite_execute", on(`
		CREATE TABLE users(id INTEGER PRIMARY KEY, name TEXT NOT NULL DEFAULT 'x' UNIQUE, loud AS (upper(name)));
		CREATE TABLE orders(id INTEGER PRIMARY KEY, user REFERENCES users ON DELETE CASCADE);
		CREATE VIEW "a ""view" AS SELECT name FROM users;
		INSERT INTO users VALUES (1, '小明'); INSERT INTO orders VALUES (7, 1)`))
	return f
}

func on(sql string, params ...any) args {
	return args{"database": "shop", "sql": sql, "params": params}
}

func (f fixture) table(a args) (out Table) {
	f.T.Helper()
	f.Into(&out, "sqlite_query", a)
	return out
}

// gives compares JSON as text, since decoding it would hide lost digits and columns.
func (f fixture) gives(a args, want string) {
	f.T.Helper()
	if got, _ := tool.Marshal(f.table(a).Rows); string(got) != want {
		f.T.Errorf("%s:\ngot  %s\nwant %s", a["sql"], got, want)
	}
}

func (f fixture) says(name string, a args, want ...string) {
	f.T.Helper()
	result, err := f.Run(name, a)
	for _, part := range want {
		if err != nil || !strings.Contains(result.Content[0].Text, part) {
			f.T.Errorf("%s: %+v (%v) lacks %s", name, result.Content, err, part)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSchema(t *testing.T) {
	f := newFixture(t)
	must(t, os.WriteFile(filepath.Join(f.dir, "notes.db"), []byte("just some text, and no database at all"), 0o600))
	f.Call("sqlite_execute", args{"database": "旧/a.data", "sql": "CREATE TABLE t(x)"})
	var list databasesOut
	if f.Into(&list, "sqlite_list_databases", args{}); len(list.Databases) != 2 || list.Databases[0].Name != "shop.db" || list.Databases[1].Name != "旧/a.data" {
		t.Errorf("%+v", list)
	}
	f.says("sqlite_list_tables", on(""), `[{"name":"a \"view","type":"view"},{"name":"orders","type":"table"},{"name":"users","type":"table"}]`)
	f.says("sqlite_describe", args{"database": "shop.db", "table": "USERS"},
		`{"name":"name","type":"TEXT","notnull":1,"dflt_value":"'x'","pk":0}`, `"name":"loud"`, "CREATE TABLE users")
	f.says("sqlite_describe", args{"database": "shop.db", "table": `a "view`}, `"name":"name"`)
	f.Fail(tool.NotFound, "sqlite_describe", args{"database": "shop", "table": "users); DROP TABLE users; --"})
	f.Fail(tool.NotFound, "sqlite_list_tables", args{"database": "none"})
	f.Fail(tool.Unreadable, "sqlite_list_tables", args{"database": "notes.db"})
	f.Fail(tool.Unreadable, "sqlite_execute", args{"database": "notes.db", "sql": "CREATE TABLE t(x)"})
}

func TestValuesSurvive(t *testing.T) {
	f := newFixture(t)
	f.gives(on("SELECT o.id, u.id, 2 AS id_2, 3 AS id FROM orders o JOIN users u ON u.id = o.user"), `[{"id":7,"id_3":1,"id_2":2,"id_4":3}]`)
	f.gives(on("SELECT x'00ff' b, x'' e, 1e999 i, -1e999 j, 2.0 f, -9223372036854775808 m, NULL n, CAST(x'C4E3' AS TEXT) g, CAST(x'FF' AS TEXT) h"),
		`[{"b":{"base64":"AP8="},"e":{"base64":""},"i":"Infinity","j":"-Infinity","f":2.0,"m":-9223372036854775808,"n":null,"g":"你","h":{"base64":"/w=="}}]`)
	f.gives(on("SELECT ? a, ? b, ? c, ? d, ? e, ? f, ? g; -- done", int64(9007199254740993), 0.5, "'\x00", nil, true, args{"base64": "AP8="}, args{"base64": ""}),
		`[{"a":9007199254740993,"b":0.5,"c":"'\u0000","d":null,"e":1,"f":{"base64":"AP8="},"g":{"base64":""}}]`)
	for _, a := range []args{on("SELECT ?"), on("SELECT 1", 1), on("SELECT ?", uint64(1)<<63), on("SELECT ?", args{"name": 1}), on("-- nothing"), on("SELEC 1"), on("SELECT 1\x00 x")} {
		f.Fail(tool.Invalid, "sqlite_query", a)
	}
}

func TestRepliesAreCapped(t *testing.T) {
	f := newFixture(t)
	if got := f.table(args{"database": "shop", "sql": endless + "SELECT i FROM n", "max_rows": 5000}); got.RowCount != 200 || len(got.Rows) != 200 || !got.Truncated {
		t.Errorf("%d rows, %q", got.RowCount, got.Note)
	}
	if got := f.table(args{"database": "shop", "sql": endless + "SELECT i FROM n LIMIT 3", "max_rows": 3}); got.RowCount != 3 || got.Truncated {
		t.Errorf("%+v", got)
	}
	for _, sql := range []string{"SELECT hex(zeroblob(10000000))", "SELECT zeroblob(10000000)", endless + "SELECT zeroblob(60000) FROM n"} {
		result, err := f.Run("sqlite_query", on(sql))
		if err != nil || result.Size() > maxReply+1000 || !strings.Contains(result.Content[0].Text, `"truncated":true,"note"`) {
			t.Errorf("%s: %d bytes, %v", sql, result.Size(), err)
		}
	}
	f.Fail(tool.TooLarge, "sqlite_query", on("SELECT hex(zeroblob(900000000))"))
	f.Fail(tool.TooLarge, "sqlite_query", on(endless+"SELECT i, zeroblob(4000000) FROM n ORDER BY -i"))
}

func TestNoStatementReachesAnotherFile(t *testing.T) {
	f := newFixture(t)
	other := filepath.Join(filepath.Dir(f.dir), "other.db")
	before, _ := os.ReadFile(filepath.Join(f.dir, "shop.db"))
	for _, a := range []args{
		on("VACUUM INTO ?", other), on("VACUUM INTO '" + other + "'"), on("ATTACH ? AS o", other), on("ATTACH '" + other + "' AS o"),
		on("PRAGMA temp_store_directory='" + f.dir + "'"), on("PRAGMA writable_schema=1"), on("PRAGMA journal_mode=off"),
		on("SELECT load_extension(?)", other), on("SELECT writefile(?, 'x')", other), on("SELECT readfile(?)", other),
	} {
		for _, name := range []string{"sqlite_query", "sqlite_execute"} {
			if _, err := f.Run(name, a); tool.CodeOf(err) != tool.Denied && tool.CodeOf(err) != tool.Invalid {
				t.Errorf("%s %v: %v", name, a, err)
			}
		}
	}
	for _, sql := range []string{
		"DELETE FROM users", "WITH x AS (SELECT 1) DELETE FROM users RETURNING id", "CREATE TEMP TABLE t(x)", "VACUUM", "ANALYZE",
		"PRAGMA user_version=3", "PRAGMA journal_mode=wal", "PRAGMA query_only=0", "BEGIN IMMEDIATE", "SELECT * FROM pragma_optimize",
	} {
		f.Fail(tool.Denied, "sqlite_query", on(sql))
	}
	f.Fail(tool.Invalid, "sqlite_query", on("SELECT 1; DELETE FROM users"))
	f.gives(on("PRAGMA journal_mode"), `[{"journal_mode":"delete"}]`)
	after, _ := os.ReadFile(filepath.Join(f.dir, "shop.db"))
	if files, _ := os.ReadDir(filepath.Dir(f.dir)); len(files) != 1 || string(before) != string(after) {
		t.Errorf("something was written: %v", files)
	}
}

func TestOnlyTheSandboxsOwnDatabasesOpen(t *testing.T) {
	f := newFixture(t)
	must(t, os.Rename(filepath.Join(f.dir, "shop.db"), filepath.Join(f.dir, "magpie.db")))
	must(t, os.WriteFile(filepath.Join(f.dir, "persona.md"), nil, 0o600))
	must(t, os.Link(filepath.Join(f.dir, "magpie.db"), filepath.Join(f.dir, "hard.db")))
	if err := os.Symlink("..", filepath.Join(f.dir, "up")); err != nil {
		t.Skip(err)
	}
	for _, name := range []string{"magpie", "magpie.db", "hard.db", "../x.db", "up/x.db"} {
		f.Fail(tool.Denied, "sqlite_list_tables", args{"database": name})
		f.Fail(tool.Denied, "sqlite_execute", args{"database": name, "sql": "CREATE TABLE t(x)"})
	}
	f.Fail(tool.Denied, "sqlite_execute", args{"database": "magpie.db-wal", "sql": "CREATE TABLE t(x)"})
	f.Fail(tool.Denied, "sqlite_execute", args{"database": "persona.md", "sql": "CREATE TABLE t(x)"})
	f.says("sqlite_list_databases", args{}, `"databases":[]`)
}

func TestRunawayStatementsStop(t *testing.T) {
	f := newFixture(t)
	f.Timeout = 50 * time.Millisecond
	var running sync.WaitGroup
	for range maxConnections + 2 {
		running.Go(func() {
			// The first row comes at once, and the second never.
			if _, err := f.Run("sqlite_query", on(endless+"SELECT i FROM n WHERE i = 1")); tool.CodeOf(err) != tool.Timeout {
				t.Error(err)
			}
		})
	}
	running.Wait()
	f.Fail(tool.Timeout, "sqlite_execute", on("DELETE FROM users; "+endless+"SELECT count(*) FROM n"))

	f.Timeout = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	_, err := withSession(ctx, f.Service, "shop", false, func(db *session) (any, error) {
		go cancel()
		return nil, db.Exec(endless + "SELECT count(*) FROM n")
	})
	if tool.CodeOf(err) != tool.Cancelled {
		t.Error(err)
	}
	f.gives(on("SELECT count(*) n FROM users"), `[{"n":1}]`)
	for range maxConnections {
		f.slots <- struct{}{} // waits for ever if a statement still runs
	}
}

func TestScriptsAreAllOrNothing(t *testing.T) {
	f := newFixture(t)
	for sql, code := range map[string]tool.Code{
		"DELETE FROM orders; INSERT INTO users(name) VALUES ('小明')":         tool.Conflict,
		"DELETE FROM orders; INSERT OR FAIL INTO users(name) VALUES ('小明')": tool.Conflict,
		"BEGIN; DELETE FROM orders; COMMIT; SELEC":                          tool.Invalid,
		"BEGIN; DELETE FROM orders":                                         tool.Invalid,
		"BEGIN; DELETE FROM orders; ROLLBACK":                               tool.Denied,
		"BEGIN; PRAGMA foreign_keys=off; DELETE FROM users; COMMIT":         tool.Denied,
		"DELETE FROM orders WHERE id = ?":                                   tool.Invalid,
	} {
		f.Fail(code, "sqlite_execute", on(sql))
		f.gives(on("SELECT id FROM orders"), `[{"id":7}]`)
	}
	f.says("sqlite_execute", on("BEGIN; INSERT INTO users(name) VALUES (?), (?); CREATE TABLE t(x); INSERT INTO users(name) VALUES (?) RETURNING id; COMMIT", "a", "b", "c"),
		`"row_count":3,"last_row_id":4`, `"rows":[{"id":4}]`)
	f.Call("sqlite_execute", on("PRAGMA foreign_keys=OFF; BEGIN; DELETE FROM users; COMMIT; PRAGMA foreign_keys=ON"))
	f.gives(on("SELECT id FROM orders"), `[{"id":7}]`)

	semicolons := strings.Repeat("; ", 10000)
	f.says("sqlite_execute", on(strings.Repeat("INSERT INTO t VALUES (1);", 1000)+"INSERT INTO t VALUES ('"+semicolons+"'); DELETE FROM t /*"+semicolons+"*/ WHERE x = 1"), `"row_count":2001`)
	f.says("sqlite_execute", on(endless+"INSERT INTO t SELECT i FROM n LIMIT 500 RETURNING x"), `"row_count":500`, `"truncated":true`)
	f.Call("sqlite_execute", on("vacuum;"))
	f.gives(on("SELECT count(*) n, max(length(x)) l FROM t"), `[{"n":501,"l":20000}]`)
}

func TestReadsWhatAnotherProgramIsWriting(t *testing.T) {
	f := newFixture(t)
	f.Call("sqlite_execute", on("PRAGMA journal_mode=WAL; CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('a magpie sings')"))
	f.gives(on("SELECT body FROM notes WHERE notes MATCH ?", "magpie"), `[{"body":"a magpie sings"}]`)
	other, err := sqlite3.Open(filepath.Join(f.dir, "shop.db"))
	must(t, err)
	defer other.Close()
	must(t, other.Exec("INSERT INTO users(name) VALUES ('committed'); BEGIN; INSERT INTO users(name) VALUES ('pending')"))
	f.gives(on("SELECT name FROM users WHERE id > 1"), `[{"name":"committed"}]`)
}

func TestAnotherProgramsCollationNamesTheWayRound(t *testing.T) {
	f := newFixture(t)
	conn, err := sqlite3.OpenFlags(filepath.Join(f.dir, "shop.db"), sqlite3.OPEN_READWRITE)
	must(t, err)
	must(t, conn.CreateCollation("LOCALIZED", func(a, b []byte) int { return strings.Compare(string(b), string(a)) }))
	must(t, conn.Exec(`CREATE TABLE people(name TEXT COLLATE LOCALIZED UNIQUE, age); INSERT INTO people VALUES ('a', 1), ('b', 2)`))
	must(t, conn.Close())
	if message := f.Fail(tool.Invalid, "sqlite_query", on("SELECT age FROM people WHERE name = 'a'")); !strings.Contains(message, "COLLATE BINARY") {
		t.Error(message)
	}
	f.gives(on("SELECT age FROM people NOT INDEXED WHERE name COLLATE BINARY = 'a'"), `[{"age":1}]`)
	f.gives(on("SELECT count(*) n FROM people NOT INDEXED"), `[{"n":2}]`)
}
