package autostart

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// windowsAccount is the account that Windows makes for the service, with no password and no rights
// of an administrator. As the default, LocalSystem, whoever could edit the config would own the machine.
const windowsAccount = `NT SERVICE\magpie`

// confine sets the account's rights. It exists only once the service is installed.
func (s Service) confine() error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	for _, line := range s.rights(home) {
		program := filepath.Join(os.Getenv("SystemRoot"), "System32", line[0])
		if out, err := exec.Command(program, line[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", strings.Join(line, " "), err, out)
		}
	}
	return nil
}

// rights lists the commands that let the account reach what magpie needs, which is mostly in
// a home that is closed to other accounts.
func (s Service) rights(home string) [][]string {
	// A service may otherwise impersonate its clients, which is a known way to LocalSystem.
	lines := [][]string{{"sc.exe", "privs", "magpie", "SeChangeNotifyPrivilege"}}
	inHome := func(path string) bool {
		rel, err := filepath.Rel(home, path)
		return err == nil && filepath.IsLocal(rel)
	}
	add := func(path, rights string) {
		line := []string{"icacls.exe", path, "/grant", windowsAccount + ":" + rights}
		if !slices.ContainsFunc(lines, func(other []string) bool { return slices.Equal(other, line) }) {
			lines = append(lines, line)
		}
	}
	grant := func(path, rights string) {
		add(path, rights)
		// Resolving a path's links lists each folder above it.
		for dir := filepath.Dir(path); inHome(dir) && dir != path; dir, path = filepath.Dir(dir), dir {
			add(dir, "RX")
		}
	}
	grant(s.Command, "RX")
	grant(s.Dir, "(OI)(CI)M")
	grant(s.LogDir, "(OI)(CI)M")
	for _, launcher := range []string{"npx", "uvx"} {
		if path, err := exec.LookPath(launcher); err == nil && inHome(path) {
			grant(filepath.Dir(path), "(OI)(CI)RX")
		}
	}
	return lines
}
