package child

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// inherited lists what a program needs to find its files, its language, the display, and its
// packages through the owner's proxy or mirror.
const inherited = ` PATH HOME USER LOGNAME SHELL TERM TZ TMPDIR LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES` +
	` DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR` +
	` HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS` +
	` REQUESTS_CA_BUNDLE JAVA_HOME DOCKER_HOST PLAYWRIGHT_BROWSERS_PATH` +
	` NPM_CONFIG_REGISTRY PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX DO_NOT_TRACK NO_UPDATE_NOTIFIER` +
	` APPDATA LOCALAPPDATA USERPROFILE USERNAME HOMEDRIVE HOMEPATH TEMP TMP PATHEXT COMSPEC OS WINDIR` +
	` SYSTEMROOT SYSTEMDRIVE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROCESSOR_ARCHITECTURE `

func environment(parent []string, own map[string]string) map[string]string {
	env := map[string]string{}
	for _, pair := range parent {
		name, value, _ := strings.Cut(pair, "=")
		if strings.Contains(inherited, " "+strings.ToUpper(name)+" ") {
			env[envKey(name)] = value
		}
	}
	for name, value := range own {
		env[envKey(name)] = value
	}
	return env
}

// envKey makes Path and PATH one variable on Windows.
func envKey(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// pairs is never nil, which to os/exec would mean magpie's whole environment.
func pairs(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// find resolves a command as the program itself would see it: from its directory and on its
// PATH. On Windows exec.LookPath adds the extension, which turns npx into npx.cmd.
func find(name, dir, path string) (string, error) {
	var candidates []string
	switch {
	case filepath.IsAbs(name):
		candidates = []string{name}
	case filepath.Base(name) != name:
		local, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		candidates = []string{local}
	default:
		for _, folder := range filepath.SplitList(path) {
			if filepath.IsAbs(folder) {
				candidates = append(candidates, filepath.Join(folder, name))
			}
		}
	}
	for _, candidate := range candidates {
		if found, err := exec.LookPath(candidate); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("the command %q was not found or is not executable; %s", name, remedy(name))
}

func remedy(name string) string {
	switch {
	case name == "npx" || name == "node" || name == "npm":
		return "install Node.js, or give the command's full path"
	case name == "uvx" || name == "uv":
		return "install uv, or give the command's full path"
	case strings.Contains(name, " "):
		return "command holds the program alone, and its arguments go in args"
	}
	return "install it, or give its full path"
}
