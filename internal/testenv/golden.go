package testenv

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// Golden checks that the generated file at path, from the top of the repository, holds want.
// With MAGPIE_GENERATE set, as by "make generate", it writes the file instead.
func Golden(t T, path, want string) {
	t.Helper()
	full := filepath.Join(Root(t), path)
	if os.Getenv("MAGPIE_GENERATE") != "" {
		check(t, os.MkdirAll(filepath.Dir(full), 0o755))
		check(t, os.WriteFile(full, []byte(want), 0o644))
	}
	got, _ := os.ReadFile(full)
	if diff := cmp.Diff(strings.ReplaceAll(string(got), "\r\n", "\n"), want); diff != "" {
		t.Fatalf("%s is stale; run make generate and review the change:\n%.2000s", path, diff)
	}
}
