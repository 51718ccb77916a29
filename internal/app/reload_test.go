package app_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"magpie/internal/app"
	"magpie/internal/tool"
)

func TestEditsApplyWhileRunningAndBrokenOnesDoNot(t *testing.T) {
	a, path := configured(t, app.Stdio, "")
	canWrite := func() bool {
		_, ok := a.Catalog.Lookup(tool.Owner("test"), "fs_write")
		return ok
	}
	err := a.Run(t.Context(), func(context.Context) error {
		if canWrite() {
			t.Error("writing is on by default")
		}
		// The edit is repeated because the watcher may not have started yet.
		for tries := 0; !canWrite() && tries < 60; tries++ {
			changed := a.Catalog.Changed()
			rewrite(t, path, "services: {files: {allow_write: true}}")
			select {
			case <-changed:
			case <-time.After(time.Second):
			}
		}
		rewrite(t, path, "services: {files: {allow_wirte: false}}")
		if err := a.Reload(); err == nil || !strings.Contains(err.Error(), "allow_write") || !canWrite() {
			t.Errorf("a broken edit gave %v, and writing is %v", err, canWrite())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
