package config

import "time"

// Files is the file sandbox.
type Files struct {
	Enabled       bool  `key:"enabled" default:"true"`
	Root          Path  `key:"root" default:"./data/files" doc:"The only folder that the fs_* tools can reach."`
	MaxReadBytes  int64 `key:"max_read_bytes" default:"1048576" range:"1,1e10" doc:"The most text that one fs_read returns. Larger files are read in parts."`
	MaxWriteBytes int64 `key:"max_write_bytes" default:"5242880" range:"1,1e10" doc:"The most text that one call writes."`
	AllowWrite    bool  `key:"allow_write" doc:"Switches on fs_write, fs_edit, fs_mkdir and fs_move."`
	AllowDelete   bool  `key:"allow_delete" doc:"Switches on fs_delete, and lets fs_move replace a file."`
}

// SQLite is the sqlite_* tools.
type SQLite struct {
	Enabled    bool          `key:"enabled" default:"true"`
	Root       Path          `key:"root" default:"./data/sqlite" doc:"The folder of the databases that the sqlite_* tools can open."`
	AllowWrite bool          `key:"allow_write" doc:"Switches on sqlite_execute."`
	MaxRows    int           `key:"max_rows" default:"200" range:"1,1e6" doc:"The most rows in one reply."`
	Timeout    time.Duration `key:"timeout" default:"30" doc:"A statement that runs longer is stopped."`
}
