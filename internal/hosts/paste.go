package hosts

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"

	"magpie/internal/edit"
)

// Paste adds the servers in text that was copied from any host's file or from a README: a whole
// file, some of its entries, one entry or an address. Name, if set, is for a server that comes alone.
func Paste(ctx context.Context, text, name string, into edit.Config) ([]Imported, error) {
	servers, err := pasted(text)
	if err != nil {
		return nil, err
	}
	var all []Imported
	for key, entry := range edit.Members(servers) {
		if key == "" || edit.Get(entry, "isActive") != nil { // Cherry Studio's keys are random ids
			key = cmp.Or(edit.Text(entry, "name"), key)
		}
		if name != "" && len(servers.Content) == 2 {
			key = name
		}
		err := Host{}.translate(key, entry, "")
		if err == nil {
			err = into.AddServer(ctx, key, entry)
		}
		all = append(all, Imported{key, err})
	}
	return all, nil
}

// pasted maps the name of each server in text to its entry. An entry that stands alone has none.
func pasted(text string) (*yaml.Node, error) {
	text = strings.Trim(strings.ReplaceAll(text, "\u00a0", " "), " \t\r\n\ufeff") // web pages indent with no-break spaces
	if strings.HasPrefix(text, "```") {
		_, text, _ = strings.Cut(text, "\n")
		text = strings.TrimSpace(strings.TrimSuffix(text, "```"))
	}
	d := &edit.Document{Name: "pasted", Text: strings.TrimSuffix(text, ",")}
	scheme, _, _ := strings.Cut(text, "://")
	switch {
	case scheme == "http" || scheme == "https" || scheme == "ws" || scheme == "wss":
		return edit.Map("", edit.Map("url", text)), nil
	case strings.Contains(text, "["+codexKey+"."):
		return codexTOML{}.servers(d)
	case strings.HasPrefix(text, `"`): // members without the braces around them
		d.Text = "{" + d.Text + "\n}"
	}
	root, err := d.Root()
	if err != nil {
		return nil, err
	}
	listed, _ := namedList{}.servers(d)
	patched, _ := dshPatch{}.servers(d)
	for _, servers := range []*yaml.Node{
		listed, patched, edit.Get(root, "mcpServers"), edit.Get(root, "servers"), edit.Get(root, "mcp", "servers"), root,
	} {
		if isEntry(servers) {
			return edit.Map("", servers), nil
		}
		for _, entry := range edit.Members(servers) {
			if isEntry(entry) {
				return servers, nil
			}
		}
	}
	return nil, errors.New(`no server is in this text; an entry has a "command" or a "url"`)
}

func isEntry(node *yaml.Node) bool {
	for _, key := range []string{"command", "url", "httpUrl", "baseUrl", "serverUrl"} {
		if edit.Text(node, key) != "" {
			return true
		}
	}
	return false
}
