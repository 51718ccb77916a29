package hosts

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"

	"magpie/internal/edit"
)

// codexTOML is Codex's: a TOML table for each server.
type codexTOML struct{}

const codexKey = "mcp_servers"

func (codexTOML) parse(name, text string) (map[string]any, error) {
	all := map[string]any{}
	err := toml.Unmarshal([]byte(text), &all)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		return nil, fmt.Errorf("%s:%d: not valid TOML", name, line) // its own message may quote a secret
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if all[codexKey] == nil {
		all[codexKey] = map[string]any{}
	}
	return all, nil
}

func (f codexTOML) servers(d *edit.Document) (*yaml.Node, error) {
	all, err := f.parse(d.Name, d.Text)
	return edit.Value(all[codexKey]), err
}

// put rewrites the members of magpie's entry that differ, then checks that nothing else has
// changed its meaning.
func (f codexTOML) put(d *edit.Document, entry *yaml.Node) error {
	old, err := f.servers(d)
	if err != nil {
		return err
	}
	var changed map[string]any
	if err := entry.Decode(&changed); err != nil {
		return err
	}
	same := func(key string) bool {
		was, now := edit.Get(old, entryName, key), edit.Get(entry, key)
		return was != nil && now != nil && string(edit.JSON(was)) == string(edit.JSON(now))
	}
	maps.DeleteFunc(changed, func(key string, _ any) bool { return same(key) })
	var body strings.Builder
	if err := toml.NewEncoder(&body).SetTablesInline(true).Encode(changed); err != nil {
		return err
	}
	text := spliceTOML(d.Text, body.String(), same)

	others := func(text string) map[string]any {
		all, _ := f.parse(d.Name, text) // nil differs from any file that parses
		if servers, ok := all[codexKey].(map[string]any); ok {
			delete(servers, entryName)
		}
		return all
	}
	if !reflect.DeepEqual(others(text), others(d.Text)) {
		return fmt.Errorf("%s does not give each server a [%s.NAME] table; add the entry by hand", d.Name, codexKey)
	}
	d.Text = text
	return nil
}

const codexTable = "[" + codexKey + "." + entryName

// memberLine matches, without its spaces and quotes, a line that begins a member of magpie's entry.
var memberLine = regexp.MustCompile(`^(?:` + regexp.QuoteMeta(codexTable) + `\.([\w-]+)|([\w-]+)[\w.-]*=)`)

// spliceTOML puts body at the top of magpie's table, and leaves only the comments of the members
// that are not to be kept.
func spliceTOML(text, body string, keep func(key string) bool) string {
	var lines []string
	top, inTable, kept := -1, false, true
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		plain := strings.NewReplacer(" ", "", "\t", "", `"`, "", "'", "").Replace(line)
		if strings.HasPrefix(plain, "[") {
			if inTable, kept = strings.HasPrefix(plain, codexTable+"]"), true; inTable {
				top = len(lines) + 1
			}
		}
		// A quoted line is an item of a list, such as "KEY=value", and not a member.
		isItem := strings.HasPrefix(strings.TrimSpace(line), `"`) && !strings.Contains(line, `" =`)
		if m := memberLine.FindStringSubmatch(plain); m != nil && (m[1] != "" || inTable && !isItem) {
			kept = keep(m[1] + m[2])
		}
		if kept || plain == "" {
			lines = append(lines, line+"\n")
		} else if comment := edit.Comment(line); comment != "" {
			lines = append(lines, comment+"\n")
		}
	}
	if top < 0 {
		return strings.TrimLeft(strings.Join(lines, "")+"\n", "\n") + codexTable + "]\n" + body
	}
	return strings.Join(slices.Insert(lines, top, body), "")
}
