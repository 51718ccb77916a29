package sqlite

import (
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"magpie/internal/tool"
)

// guard judges each action while SQLite compiles a statement. That a reader cannot write is
// left to the read-only connection.
type guard struct {
	write   bool
	refusal error // why a statement was refused

	trusted       bool // the statement is ours
	setsUp        bool // the statement is a pragma that works only outside a transaction
	inTransaction bool // ours has begun
	scriptBegan   bool // the caller's own BEGIN awaits its COMMIT
}

func (g *guard) authorize(action sqlite3.AuthorizerActionCode, name, value, _, _ string) sqlite3.AuthorizerReturnCode {
	if g.trusted {
		return sqlite3.AUTH_OK
	}
	switch action {
	case sqlite3.AUTH_ATTACH, sqlite3.AUTH_DETACH:
		return g.refuse("ATTACH and VACUUM INTO are not allowed, since they open other files; use one database to a call, and send VACUUM alone")
	case sqlite3.AUTH_PRAGMA:
		name = strings.ToLower(name)
		g.setsUp = name == "journal_mode" || name == "foreign_keys"
		if !g.allowsPragma(name, strings.ToLower(value)) {
			return g.refuse("this use of PRAGMA %.40s is not allowed; those that describe the database are, such as table_info", name)
		}
	case sqlite3.AUTH_TRANSACTION:
		if !g.write || name == "ROLLBACK" {
			return g.refuse("%s is not allowed: each call is a transaction of its own", name)
		}
		g.scriptBegan = name == "BEGIN"
		return sqlite3.AUTH_IGNORE // the whole script is one transaction already
	}
	return sqlite3.AUTH_OK
}

func (g *guard) refuse(format string, args ...any) sqlite3.AuthorizerReturnCode {
	g.refusal = tool.Errorf(tool.Denied, format, args...)
	return sqlite3.AUTH_DENY
}

func (g *guard) allowsPragma(name, value string) bool {
	switch name {
	case "table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo",
		"foreign_key_list", "foreign_key_check", "integrity_check", "quick_check":
		return true
	case "schema_version", "data_version", "page_count", "page_size", "freelist_count", "encoding", "auto_vacuum",
		"compile_options", "function_list", "collation_list", "module_list":
		return value == ""
	case "user_version", "application_id", "defer_foreign_keys", "optimize":
		return g.write || value == "" && name != "optimize"
	case "journal_mode": // the other modes do not survive a crash
		return value == "" || g.write && (value == "wal" || value == "delete")
	case "foreign_keys":
		// Within a transaction SQLite ignores this, and a script that relies on "off" would cascade deletes.
		return value == "" || g.write && (!g.inTransaction || slices.Contains([]string{"on", "1", "true", "yes"}, value))
	}
	return false
}
