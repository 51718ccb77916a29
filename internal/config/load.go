package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"magpie/internal/text"
)

// maxFileBytes bounds the config and .env. A file with a thousand upstreams is far smaller.
const maxFileBytes = 4 << 20

// Source says where to look for settings.
type Source struct {
	// File and EnvFile are the values of --config and --env-file.
	File, EnvFile string
	// WorkDir allows the search to look in the working directory. It is off over stdio,
	// where a host picks that directory and a config could start programs.
	WorkDir bool
	// Flags holds settings from the command line by key, such as "server.port".
	Flags map[string]string
	// LookupEnv replaces os.LookupEnv.
	LookupEnv func(string) (string, bool)
}

// Error lists everything that is wrong with the settings, a line each.
type Error struct{ Problems []string }

func (e *Error) Error() string { return strings.Join(e.Problems, "\n") }

// loader holds the state of one Load.
type loader struct {
	cfg *Config
	// origin maps the key of each setting that was given to its place: "file:line",
	// "$VARIABLE" or "command line".
	origin   map[string]string
	problems []string
	nodes    int // YAML nodes visited, which aliases can multiply
}

// Load reads and checks the settings. Its error is an [*Error].
func Load(src Source) (*Config, error) {
	l := newLoader(src)
	if err := l.load(src); err != nil {
		l.problems = append(l.problems, err.Error())
	}
	if len(l.problems) > 0 {
		return nil, &Error{slices.Compact(l.problems)}
	}
	return l.cfg, nil
}

// Locate returns the config file that [Load] would read, if any, and its folder or else the home.
func Locate(src Source) (file, dir string, err error) {
	l := newLoader(src)
	err = l.locate(src)
	return l.cfg.File, l.cfg.Dir, err
}

func newLoader(src Source) *loader {
	if src.LookupEnv == nil {
		src.LookupEnv = os.LookupEnv
	}
	return &loader{cfg: &Config{env: environment{process: src.LookupEnv}}, origin: map[string]string{}}
}

func (l *loader) load(src Source) (err error) {
	cfg, root := l.cfg, reflect.ValueOf(l.cfg).Elem()
	if err := l.locate(src); err != nil {
		return err
	}
	var dotenv, file string
	if cfg.EnvFile != "" {
		if dotenv, err = readText(cfg.EnvFile); err != nil {
			return err
		}
		if cfg.env.file, cfg.Warnings, err = parseDotenv(cfg.EnvFile, dotenv, cfg.env.process); err != nil {
			return err
		}
	}
	l.setDefaults(root)
	if cfg.File != "" {
		if file, err = readText(cfg.File); err != nil {
			return err
		}
		document, err := Parse(cfg.File, file)
		if err != nil {
			return err
		}
		l.decode(document, root, "")
	}
	l.warnOfMisnamedFiles()
	if dotenv != "" {
		l.warnOfMisspeltVariables(dotenv + file)
	}
	walk(root, "", func(s setting) { l.override(s, src.Flags) })
	walk(root, "", l.fill)
	if len(l.problems) == 0 {
		l.finish(root)
	}
	return nil
}

// locate finds the config and .env, which need not exist unless they were named.
func (l *loader) locate(src Source) (err error) {
	cfg := l.cfg
	home, homeErr := Home(cfg.Getenv)
	var candidates []string
	if src.WorkDir {
		candidates = []string{"config.yaml", "config.yml"}
	}
	if homeErr == nil {
		candidates = append(candidates, filepath.Join(home, "config.yaml"), cfg.absolute("~/.config/astrbot-mcp/config.yaml", ""))
	}
	cfg.File = cmp.Or(src.File, cfg.Getenv("MAGPIE_CONFIG"), cfg.Getenv("ASTRBOT_MCP_CONFIG"))
	if cfg.File == "" {
		cfg.File = firstFile(candidates...)
	}
	cfg.File, cfg.Dir = cfg.absolute(cfg.File, ""), home
	switch {
	case cfg.File != "":
		cfg.Dir = filepath.Dir(cfg.File)
	case homeErr != nil:
		return homeErr
	case src.WorkDir:
		cfg.EnvFile = firstFile(".env")
	}
	cfg.EnvFile = cfg.absolute(cmp.Or(src.EnvFile, cfg.EnvFile, firstFile(filepath.Join(cfg.Dir, ".env"))), "")
	return nil
}

// warnOfMisnamedFiles names a file that was likely meant to be read. Notepad adds the .txt unseen.
func (l *loader) warnOfMisnamedFiles() {
	in := func(name string) string { return filepath.Join(l.cfg.Dir, name) }
	if l.cfg.File == "" {
		if file := firstFile(in("config.yml"), in("config.json"), in("config.yaml.txt")); file != "" {
			l.warn("", "%s is not read; rename it to config.yaml", file)
		}
	}
	if l.cfg.EnvFile == "" && firstFile(in(".env.txt")) != "" {
		l.warn("", "%s is not read; rename it to .env", in(".env.txt"))
	}
}

// Home is magpie's own folder: MAGPIE_HOME, else "magpie" in the user's config directory.
func Home(getenv func(string) string) (string, error) {
	if home := getenv("MAGPIE_HOME"); home != "" {
		return filepath.Abs(home)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("cannot find a folder for magpie's data (%w); set MAGPIE_HOME", err)
	}
	return filepath.Join(dir, "magpie"), nil
}

func firstFile(paths ...string) string {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

// absolute expands "~" and resolves path against base, or the working directory if base is empty.
func (c *Config) absolute(path, base string) string {
	if path == "" {
		return ""
	}
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		path = filepath.Join(cmp.Or(c.Getenv("HOME"), c.Getenv("USERPROFILE"), "~"), rest)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// beside is the path of a file that is kept next to the config or, if only it has one, next to .env.
func (l *loader) beside(name string) Path {
	byConfig := filepath.Join(l.cfg.Dir, name)
	if l.cfg.EnvFile == "" {
		return Path(byConfig)
	}
	byEnv := filepath.Join(filepath.Dir(l.cfg.EnvFile), name)
	if l.cfg.File == "" {
		return Path(cmp.Or(firstFile(byEnv, byConfig), byEnv))
	}
	return Path(cmp.Or(firstFile(byConfig, byEnv), byConfig))
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: no such file", path)
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s: larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	content, err := text.Decoder{}.Decode(data, "")
	if err != nil {
		return "", fmt.Errorf("%s: its encoding is not one that magpie reads; save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), nil
}

// override applies the flag or the variable that beats the file.
func (l *loader) override(s setting, flags map[string]string) {
	if value, ok := flags[s.key]; ok {
		l.origin[s.key] = "command line"
		l.set(s, value, "")
		return
	}
	for name := range strings.SplitSeq(s.tag.Get("env"), ",") {
		if l.setFromEnv(s, name) {
			return
		}
	}
}

// fill applies a general-purpose variable to an empty setting. It runs after every override,
// so that it sees the address to which a key would really go.
func (l *loader) fill(s setting) {
	name, host, bound := strings.Cut(s.tag.Get("fill"), "@")
	if name == "" || !s.value.IsZero() {
		return
	}
	if bound {
		base, err := url.Parse(s.section.FieldByName("BaseURL").String())
		if err != nil || base.Scheme != "https" || !strings.EqualFold(base.Hostname(), host) {
			return
		}
	}
	l.setFromEnv(s, name)
}

func (l *loader) setFromEnv(s setting, name string) bool {
	value := strings.TrimSpace(l.cfg.Getenv(name))
	// Kubernetes gives each pod MAGPIE_PORT=tcp://ADDRESS if a service is named magpie.
	if name == "" || value == "" || strings.HasSuffix(name, "_PORT") && strings.HasPrefix(value, "tcp://") {
		return false
	}
	base := ""
	if own, _ := l.cfg.env.process(name); own == "" {
		base = filepath.Dir(l.cfg.EnvFile)
	}
	l.origin[s.key] = "$" + name
	l.set(s, value, base)
	return true
}

// finish runs the finish methods of a section, those of its subsections first.
func (l *loader) finish(section reflect.Value) {
	for _, s := range settingsOf(section, "") {
		if s.isSection() {
			l.finish(s.value)
		}
	}
	if f, ok := reflect.TypeAssert[interface{ finish(*loader) }](section.Addr()); ok {
		f.finish(l)
	}
}

// given reports whether the user set key, as opposed to its having the default.
func (l *loader) given(key string) bool { return l.origin[key] != "" }

func (l *loader) fail(key, format string, args ...any) {
	l.problems = append(l.problems, l.describe(key, format, args))
}

func (l *loader) warn(key, format string, args ...any) {
	l.cfg.Warnings = append(l.cfg.Warnings, l.describe(key, format, args))
}

func (l *loader) describe(key, format string, args []any) string {
	parts := []string{l.origin[key], key, fmt.Sprintf(format, args...)}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

func hasScheme(address string, schemes ...string) bool {
	scheme, rest, _ := strings.Cut(address, "://")
	return rest != "" && slices.Contains(schemes, strings.ToLower(scheme))
}
