package hosts_test

import (
	"path/filepath"
	"slices"
	"testing"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/edit"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

// AstrBot reads these two facts from the plugin's files, so they are written there as well.
func TestPluginAgreesWithMagpie(t *testing.T) {
	read := func(file string, path ...any) string {
		root, err := config.ReadFile(filepath.Join(testenv.Root(t), "astrbot_plugin", file))
		if err != nil {
			t.Fatal(err)
		}
		return edit.Text(root, path...)
	}
	if got := tool.SplitList(read("_conf_schema.json", "guest_tools", "default")); !slices.Equal(got, tool.Guest("", "").Tools) {
		t.Errorf("the plugin's guest tools are %q", got)
	}
	if got := read("metadata.yaml", "version"); got != app.Version() {
		t.Errorf("the plugin's version is %s, and magpie's %s", got, app.Version())
	}
}
