package edit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"magpie/internal/config"
	"magpie/internal/secret"
	"magpie/internal/tool"
)

// Config edits magpie's own config, and creates it if there is none. A change after which the
// file would not load is refused. A running magpie applies the others by itself.
type Config struct {
	// Path is the file, which need not exist.
	Path    string
	envFile string
}

// ConfigOf is the editor of the file behind cfg.
func ConfigOf(cfg *config.Config) Config {
	return Config{cmp.Or(cfg.File, filepath.Join(cfg.Dir, "config.yaml")), cfg.EnvFile}
}

// AddServer adds an upstream, whose entry may be in any host's spelling.
func (c Config) AddServer(ctx context.Context, name string, entry *yaml.Node) error {
	if strings.TrimSpace(name) == "" || entry == nil || entry.Kind != yaml.MappingNode {
		return tool.Errorf(tool.Invalid, "a server needs a name, and an entry with a command or a url")
	}
	return c.change(ctx, func(d *Document, root *yaml.Node) error {
		if serverPath(root, name) != nil {
			return tool.Errorf(tool.Conflict, "there is already a server named %s; remove it first, or choose another name", name)
		}
		list := Get(root, "mcpServers")
		if Get(list, "command") != nil || Get(list, "url") != nil || Get(list, "mcpServers") != nil {
			return tool.Errorf(tool.Invalid, "mcpServers in %s is not a plain map or list of servers; add this one by hand", c.Path)
		}
		if list == nil || list.Kind != yaml.SequenceNode {
			return d.Set(entry, "mcpServers", name)
		}
		item := Map("name", name)
		for key, value := range Members(entry) {
			if key != "name" {
				Put(item, key, value)
			}
		}
		return d.Set(item, "mcpServers", len(list.Content))
	})
}

// SwitchServer switches an upstream on or off, using the flag that its entry already has.
func (c Config) SwitchServer(ctx context.Context, name string, on bool) error {
	return c.changeServer(ctx, name, func(d *Document, entry *yaml.Node, path []any) error {
		flags := slices.DeleteFunc([]string{"disabled", "enabled", "active", "isActive"}, func(flag string) bool { return Get(entry, flag) == nil })
		if len(flags) == 0 && !on {
			flags = []string{"disabled"}
		}
		var err error
		for _, flag := range flags {
			err = errors.Join(err, d.Set(Value(on != (flag == "disabled")), append(slices.Clone(path), flag)...))
		}
		return err
	})
}

// RemoveServer removes an upstream's entry.
func (c Config) RemoveServer(ctx context.Context, name string) error {
	return c.changeServer(ctx, name, func(d *Document, _ *yaml.Node, path []any) error { return d.Set(nil, path...) })
}

// AddToken gives a named token a new secret, and returns it. Nil tools or scopes leave those of
// a guest, or what the name already has. A name that has a secret is refused.
func (c Config) AddToken(ctx context.Context, name string, tools, scopes []string) (secret.String, error) {
	if strings.TrimSpace(name) == "" {
		return "", tool.Errorf(tool.Invalid, "a token needs a name")
	}
	token := rand.Text()
	return secret.String(token), c.change(ctx, func(d *Document, root *yaml.Node) error {
		if Text(root, "server", "tokens", name, "token") != "" {
			return tool.Errorf(tool.Conflict, "server.tokens.%s already has a token; if that names a variable, set the variable", name)
		}
		err := d.Set(Value(token), "server", "tokens", name, "token")
		if tools != nil {
			err = errors.Join(err, d.Set(Value(tools), "server", "tokens", name, "tools"))
		}
		if scopes != nil {
			err = errors.Join(err, d.Set(Value(scopes), "server", "tokens", name, "scopes"))
		}
		return err
	})
}

// Merge sets each value of a tree of settings, and leaves the others alone.
func (c Config) Merge(ctx context.Context, settings *yaml.Node) error {
	var merge func(d *Document, node *yaml.Node, path ...any) error
	merge = func(d *Document, node *yaml.Node, path ...any) (err error) {
		if node.Kind != yaml.MappingNode {
			return d.Set(node, path...)
		}
		for name, value := range Members(node) {
			err = errors.Join(err, merge(d, value, append(slices.Clone(path), name)...))
		}
		return err
	}
	return c.change(ctx, func(d *Document, _ *yaml.Node) error { return merge(d, settings) })
}

func serverPath(root *yaml.Node, name string) []any {
	if Get(root, "mcpServers", name) != nil {
		return []any{"mcpServers", name}
	}
	for i, item := range Items(Get(root, "mcpServers")) {
		if cmp.Or(Text(item, "name"), Text(item, "server_name")) == name {
			return []any{"mcpServers", i}
		}
	}
	return nil
}

func (c Config) changeServer(ctx context.Context, name string, change func(d *Document, entry *yaml.Node, path []any) error) error {
	return c.change(ctx, func(d *Document, root *yaml.Node) error {
		path := serverPath(root, name)
		if path == nil {
			return tool.Errorf(tool.NotFound, "mcpServers in %s has no entry named %s", c.Path, name)
		}
		return change(d, Get(root, path...), path)
	})
}

// change fails with a [tool.Error], since every cause is the owner's to read.
func (c Config) change(ctx context.Context, change func(*Document, *yaml.Node) error) error {
	_, err := Rewrite(ctx, c.Path, false, func(old string) (string, error) {
		d := &Document{Name: c.Path, Text: old}
		root, err := d.Root()
		if err == nil {
			err = change(d, root)
		}
		if err == nil {
			err = c.try(d.Text)
		}
		return d.Text, err
	})
	if tool.CodeOf(err) == tool.Internal {
		return tool.Errorf(tool.Invalid, "%w", err)
	}
	return err
}

// try loads content from a file beside the config, where relative paths and .env mean the same.
func (c Config) try(content string) error {
	trial, err := writeBeside(c.Path, ".*"+filepath.Ext(c.Path), []byte(content))
	defer os.Remove(trial)
	if err != nil {
		return err
	}
	if _, err := config.Load(config.Source{File: trial, EnvFile: c.envFile}); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), trial, c.Path))
	}
	return nil
}
