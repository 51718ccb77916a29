package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"magpie/internal/config"
	"magpie/internal/edit"
)

// Imported is what became of one of a host's servers.
type Imported struct {
	Name string
	// Skipped is why it was not brought over, or nil.
	Skipped error
}

// Import adds the servers in the host's file to magpie's config. The host's file is only read.
func (h Host) Import(ctx context.Context, file string, into edit.Config) ([]Imported, error) {
	text, err := edit.Read(file)
	if err != nil {
		return nil, err
	}
	d := &edit.Document{Name: file, Text: text}
	servers, err := h.format.servers(d)
	if err != nil {
		return nil, err
	}
	var all []Imported
	add := func(servers *yaml.Node, project string) {
		for name, entry := range edit.Members(servers) {
			if edit.Get(servers, name) != entry {
				continue // a later entry of that name hides it
			}
			if h.Name == "cherry" { // its keys are random ids
				name = cmp.Or(edit.Text(entry, "name"), name)
			}
			err := h.translate(name, entry, project)
			if err == nil && project != "" && slices.ContainsFunc(all, func(other Imported) bool { return other.Name == name }) {
				name += "-" + filepath.Base(project) // each project has its own names
			}
			if err == nil {
				err = into.AddServer(ctx, name, entry)
			}
			all = append(all, Imported{name, err})
		}
	}
	add(servers, h.projectOf(file))
	switch root, _ := d.Root(); h.Name {
	case "vscode": // settings.json has them here
		add(edit.Get(root, "mcp", "servers"), h.projectOf(file))
	case "claude-code": // "claude mcp add" keeps a server under the project by default
		for project, settings := range edit.Members(edit.Get(root, "projects")) {
			add(edit.Get(settings, "mcpServers"), project)
		}
	}
	return all, nil
}

// projectOf is the folder in which the host runs the programs of file, or "" if that varies.
func (h Host) projectOf(file string) string {
	file, err := filepath.Abs(file)
	dir := filepath.Dir(file)
	switch home, _ := os.UserHomeDir(); {
	case err != nil:
	case filepath.Base(file) == ".mcp.json":
		return dir
	case slices.Contains([]string{".vscode", ".cursor", ".gemini", "data"}, filepath.Base(dir)) && filepath.Dir(dir) != home:
		return filepath.Dir(dir)
	}
	return ""
}

// translate rewrites what would mean something else in magpie's config than in the host's.
func (h Host) translate(name string, entry *yaml.Node, project string) error {
	command := edit.Text(entry, "command")
	var args []string
	for _, arg := range edit.Items(edit.Get(entry, "args")) {
		args = append(args, arg.Value)
	}
	switch {
	case entry.Kind != yaml.MappingNode:
		return errors.New("it is not an entry")
	case name == entryName || strings.TrimSuffix(filepath.Base(command), ".exe") == "magpie" || slices.Contains(args, "magpie_mcp"):
		return errors.New("it is magpie itself")
	case config.RunsAstrBotMCP(command, args):
		return errors.New("magpie replaces AstrBot-MCP: start magpie with that server's config instead")
	}
	if err := rewriteValues(entry, project); err != nil {
		return err
	}
	if cwd := edit.Text(entry, "cwd"); command != "" && project != "" && !filepath.IsAbs(cwd) && !strings.HasPrefix(cwd, "~") && !strings.HasPrefix(cwd, "$") {
		edit.Put(entry, "cwd", edit.Value(filepath.Join(project, cwd)))
	}
	for key, unit := range map[string]float64{"timeout": h.timeoutIn, "toolCallTimeoutMs": 0.001} {
		if count, err := strconv.ParseFloat(edit.Text(entry, key), 64); err == nil && unit > 0 {
			edit.Put(entry, key, nil)
			edit.Put(entry, "tool_timeout", edit.Value(count*unit))
		}
	}
	return nil
}

func rewriteValues(node *yaml.Node, project string) error {
	const folder = "${workspaceFolder}"
	variable, isVariable := strings.CutPrefix(node.Value, "process.env.")
	switch isScript := node.Tag == "!!js"; {
	case isScript && isVariable && !strings.ContainsAny(variable, " .?|+("):
		*node = *edit.Value("${" + variable + "}")
	case isScript:
		return fmt.Errorf("line %d holds JavaScript, which magpie does not run", node.Line)
	case strings.Contains(node.Value, folder) && project == "":
		return fmt.Errorf("it uses %s, which changes with the open project; add it by hand with a real path", folder)
	default:
		node.Value = strings.ReplaceAll(node.Value, folder, project)
	}
	for _, child := range node.Content {
		if err := rewriteValues(child, project); err != nil {
			return err
		}
	}
	return nil
}
