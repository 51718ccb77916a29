//go:build unix

package gateway_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"magpie/internal/gateway"
	. "magpie/internal/mcpserver/mcptest"
)

func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func TestStoppingEndsTheWholeProcessTree(t *testing.T) {
	r := serve(t, fake("npx", "FAKE=wrapper"))
	inner := pidOf(r.owner(), "npx")
	equal(t, alive(inner), true)
	r.stop()
	eventually(t, "the wrapped server ends", func() bool { return !alive(inner) })
}

func TestReloadTouchesOnlyWhatChanged(t *testing.T) {
	r := serve(t, fake("kept"), fake("edited", "FAKE=stubborn"), fake("removed"), fake("broken", "FAKE=keyless"))
	c := r.owner()
	kept, edited, removed := pidOf(c, "kept"), pidOf(c, "edited"), pidOf(c, "removed")

	filtered := fake("kept")
	filtered.Ignore = []string{"say"}
	r.Apply(gateway.Settings{Servers: []gateway.Server{fake("edited", "NEW=1"), filtered, fake("broken", "FAKE=keyless")}})
	equal(t, r.Status()[0].Cause != "", true) // still the same failed upstream, not a fresh one
	equal(t, pidOf(c, "edited") != edited, true)
	equal(t, alive(edited), false) // it was closed before the new one opened
	equal(t, pidOf(c, "kept"), kept)
	Lacks(t, upstreamTools(c), "kept_say", "removed")
	eventually(t, "the removed server ends", func() bool { return !alive(removed) })
}
