//go:build unix

package child

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// tree is a program's process group, and those of its descendants that left the group, as a
// browser started by Playwright does.
type tree struct {
	root int

	mu       sync.Mutex // guards the rest
	strays   []*os.Process
	released bool // the root's id may now be another process's
}

// process is one row of the system's process table.
type process struct{ pid, parent, group int }

func command(path string, args []string, _ map[string]string) (*exec.Cmd, error) {
	return exec.Command(path, args...), nil
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	cmd.SysProcAttr = attributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &tree{root: cmd.Process.Pid}, nil
}

// survey notes the strays while their parents still live to show whose they are.
func (t *tree) survey() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.released {
		return
	}
	var family []int
	outsiders := map[int][]int{}
	for _, p := range processes() {
		if p.group == t.root {
			family = append(family, p.pid)
		} else {
			outsiders[p.parent] = append(outsiders[p.parent], p.pid)
		}
	}
	for i := 0; i < len(family); i++ {
		for _, pid := range outsiders[family[i]] {
			family = append(family, pid)
			if stray, err := os.FindProcess(pid); err == nil {
				t.strays = append(t.strays, stray)
			}
		}
		delete(outsiders, family[i])
	}
}

func (t *tree) terminate() { t.signal(syscall.SIGTERM) }

func (t *tree) kill() {
	t.survey()
	t.signal(syscall.SIGKILL)
}

func (t *tree) signal(sig syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.released {
		return
	}
	// Both fail only for what has already ended.
	_ = syscall.Kill(-t.root, sig)
	for _, stray := range t.strays {
		_ = stray.Signal(sig)
	}
}

// release kills what the root has left behind.
func (t *tree) release() {
	t.kill()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.released = true
	for _, stray := range t.strays {
		_ = stray.Release()
	}
}
