package hosts

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v4"

	"magpie/internal/edit"
)

// format is the way in which a host's file holds its servers.
type format interface {
	// servers maps each server's name to its entry.
	servers(d *edit.Document) (*yaml.Node, error)
	// put adds or replaces magpie's entry.
	put(d *edit.Document, entry *yaml.Node) error
}

// jsonMap is the key of a JSON map of servers.
type jsonMap string

func (key jsonMap) servers(d *edit.Document) (*yaml.Node, error) {
	root, err := d.Root()
	return edit.Get(root, string(key)), err
}

func (key jsonMap) put(d *edit.Document, entry *yaml.Node) error {
	if strings.TrimSpace(d.Text) == "" {
		d.Text = "{}\n"
	}
	return d.Set(entry, string(key), entryName)
}

// namedList is Continue's: a YAML list whose items have names.
type namedList struct{}

func (namedList) servers(d *edit.Document) (*yaml.Node, error) {
	root, err := d.Root()
	servers := edit.Map()
	for _, item := range edit.Items(edit.Get(root, "mcpServers")) {
		edit.Put(servers, cmp.Or(edit.Text(item, "name"), edit.Text(item, "uses")), item)
	}
	return servers, err
}

func (namedList) put(d *edit.Document, entry *yaml.Node) error {
	root, err := d.Root()
	if err != nil {
		return err
	}
	items, i := edit.Items(edit.Get(root, "mcpServers")), 0
	for i < len(items) && edit.Text(items[i], "name") != entryName {
		i++
	}
	item := edit.Map("name", entryName)
	item.Content = append(item.Content, entry.Content...)
	return d.Set(item, "mcpServers", i)
}

// dshPatch is DSH's: a list of patches, which insert one copy of a plugin for each server.
type dshPatch struct{}

const dshPlugin = "@deepseek-ai/dsh-mcp-client"

// each visits the config of every server, with its path.
func (dshPatch) each(root *yaml.Node, visit func(config *yaml.Node, path ...any)) {
	for i, patch := range edit.Items(root) {
		for j, row := range edit.Items(edit.Get(patch, "insert")) {
			if config := edit.Get(row, "config"); config != nil && edit.Text(row, "name") == dshPlugin {
				visit(config, i, "insert", j, "config")
			}
		}
	}
}

func (f dshPatch) servers(d *edit.Document) (*yaml.Node, error) {
	root, err := d.Root()
	servers := edit.Map()
	f.each(root, func(config *yaml.Node, _ ...any) { edit.Put(servers, edit.Text(config, "serverName"), config) })
	return servers, err
}

func (f dshPatch) put(d *edit.Document, entry *yaml.Node) error {
	root, err := d.Root()
	if err != nil {
		return err
	}
	value := edit.Map("insert", edit.List(edit.Map("id", "mcp-"+entryName, "name", dshPlugin, "config", entry)))
	at := []any{len(edit.Items(root))}
	f.each(root, func(config *yaml.Node, path ...any) {
		if edit.Text(config, "serverName") == entryName {
			value, at = entry, path
		}
	})
	return d.Set(value, at...)
}
