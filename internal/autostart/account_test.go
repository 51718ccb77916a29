package autostart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheWindowsAccountWritesOnlyMagpiesFolders(t *testing.T) {
	root := t.TempDir()
	in := func(path string) string { return filepath.Join(root, path) }
	if err := os.MkdirAll(in("me/bin"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"uvx", "uvx.exe"} {
		if err := os.WriteFile(in("me/bin/"+name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", in("me/bin"))
	var got []string
	for _, line := range (Service{Command: in("tools/magpie"), Dir: in("me/app/magpie"), LogDir: in("data")}).rights(in("me")) {
		got = append(got, strings.NewReplacer(root, "", " /grant "+windowsAccount, "", `\`, "/").Replace(strings.Join(line, " ")))
	}
	want := []string{
		"sc.exe privs magpie SeChangeNotifyPrivilege", "icacls.exe /tools/magpie:RX",
		"icacls.exe /me/app/magpie:(OI)(CI)M", "icacls.exe /me/app:RX", "icacls.exe /me:RX",
		"icacls.exe /data:(OI)(CI)M", "icacls.exe /me/bin:(OI)(CI)RX",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
