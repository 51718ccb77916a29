package app_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"magpie/internal/testenv"
)

// layers lists the folders of internal from the top. Imports point down, or stay in one folder.
// All that handles a group's messages is below the tools, and so has no way to them.
var layers = [][]string{
	{"cli"},
	{"app"},
	{"console", "xiaozhi"},
	{"mcpserver", "hosts", "autostart"},
	{"edit", "wake"},
	{"agent"},
	{"catalog", "audit"},
	{"tools", "gateway"},
	{"bridge"},
	{"groupchat"},
	{"kb", "inbox"},
	{"extract"},
	{"llm", "onebot", "mcpwire"},
	{"store", "egress", "config", "sandbox", "child"},
	{"text", "zone"},
	{"tool", "secret", "testenv"},
}

// importsOf maps each package under internal to what its source, tests apart, imports.
func importsOf(t *testing.T) map[string][]string {
	root := filepath.Join(testenv.Root(t), "internal")
	imports := map[string][]string{}
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		pkg := filepath.ToSlash(strings.TrimPrefix(filepath.Dir(path), root)[1:])
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			imports[pkg] = append(imports[pkg], imported)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func folder(pkg string) string {
	top, _, _ := strings.Cut(pkg, "/")
	return top
}

func TestImportRules(t *testing.T) {
	layer := func(pkg string) int {
		i := slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, folder(pkg)) })
		if i < 0 {
			t.Fatalf("%s is in no layer", pkg)
		}
		return i
	}
	for pkg, imports := range importsOf(t) {
		if strings.HasSuffix(pkg, "test") {
			continue // fakes, which only tests import
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, "github.com/modelcontextprotocol/") && folder(pkg) != "mcpserver" && folder(pkg) != "gateway" {
				t.Errorf("%s imports the MCP SDK", pkg)
			}
			ours, ok := strings.CutPrefix(imported, "magpie/internal/")
			if ok && folder(ours) != folder(pkg) && layer(ours) <= layer(pkg) {
				t.Errorf("%s imports %s, which is not below it", pkg, ours)
			}
			if ok && (strings.HasSuffix(ours, "test") || ours == "testenv") {
				t.Errorf("%s imports %s, which is for tests", pkg, ours)
			}
		}
	}
}
