package app_test

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

// configured returns a magpie with the given config, and the path of that file.
func configured(t *testing.T, mode app.Mode, content string) (*app.App, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	rewrite(t, path, content)
	a, err := app.New(config.Source{File: path, LookupEnv: func(string) (string, bool) { return "", false }}, mode, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return a, path
}

func rewrite(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// allTools is every built-in tool by name, as it is with no settings.
func allTools(t *testing.T) []tool.Tool {
	a, _ := configured(t, app.OneShot, "")
	return slices.SortedFunc(slices.Values(a.Catalog.All()), func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
}

func TestEveryToolSuitsEveryHost(t *testing.T) {
	name := regexp.MustCompile(`^[a-z][a-z0-9_]{0,49}$`)
	reserved := []string{"tool", "context", "run_context", "handler", "method_name", "cls", "self", "tool_call_timeout"}
	for _, each := range allTools(t) {
		if !name.MatchString(each.Name) || each.Effect == 0 || each.Reach == 0 || !strings.HasSuffix(each.Description, ".") {
			t.Errorf("%s needs a plain name, an effect, a reach and a description in sentences", each.Name)
		}
		if regexp.MustCompile(`"(\$ref|anyOf|oneOf|allOf|additionalProperties|const)"|"type":\[`).Match(each.Schema) {
			t.Errorf("%s has a schema that some model refuses: %s", each.Name, each.Schema)
		}
		for _, arg := range each.Arguments() {
			if !name.MatchString(arg.Name) || slices.Contains(reserved, arg.Name) || arg.Type == "" {
				t.Errorf("%s: the argument %q breaks some host", each.Name, arg.Name)
			}
		}
	}
}

func TestDefaultToolListIsSmall(t *testing.T) {
	a, _ := configured(t, app.OneShot, "")
	listed, size := a.Catalog.List(tool.Owner("test")), 0
	for _, each := range listed {
		size += len(each.Listing()) + 1
	}
	t.Logf("%d tools, %d bytes each", len(listed), size/len(listed))
	if size > 500*len(listed) {
		t.Error("the list averages more than 500 bytes a tool")
	}
}

func TestGeneratedSchemas(t *testing.T) {
	var listings []jsontext.Value
	for _, each := range allTools(t) {
		listings = append(listings, each.Listing())
	}
	golden, err := tool.Marshal(listings)
	if err == nil {
		err = golden.Indent(jsontext.WithIndent(" "))
	}
	if err != nil {
		t.Fatal(err)
	}
	testenv.Golden(t, "internal/app/testdata/tools.json", string(golden)+"\n")
}

func TestGeneratedReference(t *testing.T) {
	var page strings.Builder
	page.WriteString(`# Tools

Generated from the tools' declarations by ` + "`make generate`" + `. ` + "`magpie tools NAME`" + ` shows the same in a terminal.

Bold arguments are required. "Needs" is the first setting that a tool lacks when nothing is configured: until it is
set the tool is not listed, and calling it names the setting.

A tool answers with one text block of compact JSON, followed by image blocks where it has pictures. A failure sets
` + "`isError` and reads `{\"ok\":false,\"error\":{\"code\",\"message\",\"detail\"}}`" + `. Arguments are read leniently: ` + "`\"3\"`" + ` for 3, a list
for a comma-separated string, and null or ` + "`\"\"`" + ` for one that is left out. Unknown arguments are ignored.

| Tool | Does | Arguments | Effect | Needs |
|---|---|---|---|---|
`)
	for _, each := range allTools(t) {
		var args []string
		for _, arg := range each.Arguments() {
			line := "`" + arg.Name + "`"
			if arg.Required {
				line = "**" + line + "**"
			}
			line += " " + cmp.Or(strings.Join(arg.Enum, ", "), arg.Type)
			if arg.Default != nil {
				line += " = `" + string(arg.Default) + "`"
			}
			args = append(args, strings.TrimSuffix(line+": "+arg.Description, ": "))
		}
		if each.Hidden {
			each.Description += " Never listed."
		}
		cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s, %s | %s |\n",
			each.Name, cell(each.Description), cell(strings.Join(args, "<br>")), each.Effect, each.Reach, cell(each.Off))
	}
	testenv.Golden(t, "docs/tools.md", page.String())
}
