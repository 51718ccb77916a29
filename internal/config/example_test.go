package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"magpie/internal/testenv"
	"magpie/internal/tool"
)

func TestGeneratedExamples(t *testing.T) {
	var file, env strings.Builder
	file.WriteString(`# Every setting of magpie, at its default. Copy only what you change; "magpie init" writes a short start.
# ${NAME} and ${NAME:-default} read variables. Times are in seconds, or have a unit as in 10m.
# Relative paths start at this file. docs/configuration.md has the rules.
`)
	writeSection(&file, reflect.ValueOf(&Config{}).Elem(), "")
	testenv.Golden(t, "config.example.yaml", file.String())

	env.WriteString(`# Every variable that magpie reads. Copy what you need to .env beside the config.
# The process's own variables beat this file, and both beat the config.

# The config file. Also: ASTRBOT_MCP_CONFIG. These two are read from the process only.
#MAGPIE_CONFIG=
# The folder for the config and data when no config is named. Read from the process only.
#MAGPIE_HOME=

# A proxy for all outgoing HTTP, read at start.
#HTTPS_PROXY=
#HTTP_PROXY=
#NO_PROXY=
`)
	walk(reflect.ValueOf(&Config{}).Elem(), "", func(s setting) {
		if names := tool.SplitList(s.tag.Get("env")); names != nil {
			fmt.Fprintf(&env, "\n# %s\n", strings.TrimSpace(s.key+". "+s.tag.Get("doc")))
			if len(names) > 1 {
				fmt.Fprintf(&env, "# Also: %s\n", strings.Join(names[1:], ", "))
			}
			fmt.Fprintf(&env, "#%s=%s\n", names[0], s.tag.Get("default"))
		}
		if name, host, bound := strings.Cut(s.tag.Get("fill"), "@"); bound {
			fmt.Fprintf(&env, "\n# Fills %s if that is empty and its base_url is on %s.\n#%s=\n", s.key, host, name)
		} else if name != "" {
			fmt.Fprintf(&env, "\n# Fills %s if that is empty.\n#%s=\n", s.key, name)
		}
	})
	testenv.Golden(t, ".env.example", env.String())
}

func writeSection(out *strings.Builder, section reflect.Value, indent string) {
	for _, s := range settingsOf(section, "") {
		if indent == "" || s.isSection() && indent == "  " {
			out.WriteString("\n")
		}
		if doc := s.tag.Get("doc"); doc != "" {
			fmt.Fprintf(out, "%s# %s\n", indent, doc)
		}
		fmt.Fprintf(out, "%s%s:%s\n", indent, s.name(), exampleValue(s))
		if s.isSection() {
			writeSection(out, s.value, indent+"  ")
		}
		for line := range strings.Lines(s.tag.Get("example")) {
			fmt.Fprintf(out, "%s  # %s\n", indent, strings.TrimSuffix(line, "\n"))
		}
	}
}

func exampleValue(s setting) string {
	value := s.tag.Get("default")
	switch kind := s.value.Kind(); {
	case s.tag.Get("example") != "" && value == "", kind == reflect.Struct, kind == reflect.Map:
		return ""
	case kind == reflect.Slice && value != "":
		value = "[" + strings.Join(tool.SplitList(value), ", ") + "]"
	case kind == reflect.String && strings.ContainsAny(value, "#*{[\n"):
		value = fmt.Sprintf("%q", value)
	case value == "" && (kind == reflect.Bool || s.value.CanInt() || s.value.CanFloat()):
		value = strings.TrimSuffix(fmt.Sprint(s.value.Interface()), "s")
	}
	if words := s.tag.Get("enum"); words != "" {
		value += " # " + strings.ReplaceAll(words, ",", ", ")
	}
	return strings.TrimRight(" "+value, " ")
}

func TestExampleHoldsTheDefaults(t *testing.T) {
	example, err := readText(filepath.Join(testenv.Root(t), "config.example.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	defaults := mustLoadIn(t, home, "", nil)
	pairSettings(mustLoadIn(t, home, example, nil), defaults, func(got, want setting) {
		if !reflect.DeepEqual(got.value.Interface(), want.value.Interface()) {
			t.Errorf("%s is %v in the example, and %v by default", got.key, got.value, want.value)
		}
	})
}

func TestRangeTagsParse(t *testing.T) {
	walk(reflect.ValueOf(&Config{}).Elem(), "", func(s setting) {
		var low, high float64
		if bounds, ok := s.tag.Lookup("range"); ok {
			if _, err := fmt.Sscanf(bounds, "%g,%g", &low, &high); err != nil || low > high {
				t.Errorf("%s: bad range %q", s.key, bounds)
			}
		}
	})
}
