package config

// Files is the file sandbox.
type Files struct {
	Enabled       bool  `key:"enabled" default:"true"`
	Root          Path  `key:"root" default:"./data/files" doc:"The only folder that the fs_* tools can reach."`
	MaxReadBytes  int64 `key:"max_read_bytes" default:"1048576" range:"1,1e10"`
	MaxWriteBytes int64 `key:"max_write_bytes" default:"5242880" range:"1,1e10"`
	AllowWrite    bool  `key:"allow_write"`
	AllowDelete   bool  `key:"allow_delete"`
}

// SQLite is the sqlite_* tools.
type SQLite struct {
	Enabled    bool `key:"enabled" default:"true"`
	Root       Path `key:"root" default:"./data/sqlite" doc:"The folder of the databases that the sqlite_* tools can open."`
	AllowWrite bool `key:"allow_write"`
	MaxRows    int  `key:"max_rows" default:"200" range:"1,1e6"`
}
