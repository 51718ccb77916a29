// Package naming gives upstream tools and prompts names that every host and model API accepts:
// ASCII letters, digits, "_" and "-", a letter first, of bounded length, and all distinct.
package naming

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// DefaultLength leaves room for the mcp__magpie__ that some hosts put in front.
	DefaultLength = 50
	// MinLength fits a letter and a hash.
	MinLength = 8
)

// Rules are the settings for names. They are those of AstrBot-MCP's plugin, whose ASCII names
// come out the same here.
type Rules struct {
	// Prefix goes before every name.
	Prefix string
	// MaxLength is [DefaultLength] when zero.
	MaxLength int
}

// Item is something that an upstream offers.
type Item struct {
	// Server is the upstream's name in the config.
	Server string
	// Mount stands for the server in the name. Empty mounts the item bare.
	Mount string
	// Name is the upstream's own name for it.
	Name string
}

// Name is prefix_mount_name made legal. It is what [Rules.Assign] gives unless names clash.
func (r Rules) Name(mount, name string) string { return r.shorten(legal(r.join(mount, name))) }

// Assign returns a distinct name for each item, avoiding those that taken reports (it may be
// nil). Where names clash the later ones get _2, _3. Their order in items plays no part.
func (r Rules) Assign(items []Item, taken func(name string) bool) []string {
	names := make([]string, len(items))
	altered := make([]int, len(items))
	order := make([]int, len(items))
	for i, item := range items {
		names[i], order[i] = r.Name(item.Mount, item.Name), i
		if names[i] != r.join(item.Mount, item.Name) {
			altered[i] = 1
		}
	}
	// A name that needed no change has the best claim to itself.
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(altered[a]-altered[b], cmp.Compare(items[a].Server, items[b].Server), cmp.Compare(items[a].Name, items[b].Name))
	})
	used := make(map[string]bool, len(items))
	claim := func(name string) bool {
		if used[name] || taken != nil && taken(name) {
			return false
		}
		used[name] = true
		return true
	}
	clashing := slices.DeleteFunc(order, func(i int) bool { return claim(names[i]) })
	copies := map[string]int{}
	for _, i := range clashing {
		for base, claimed := names[i], false; !claimed; claimed = claim(names[i]) {
			copies[base]++
			names[i] = r.shorten(base + "_" + strconv.Itoa(copies[base]+1))
		}
	}
	return names
}

func (r Rules) join(mount, name string) string {
	return strings.Join(slices.DeleteFunc([]string{r.Prefix, mount, name}, func(s string) bool { return s == "" }), "_")
}

func (r Rules) shorten(name string) string {
	limit := max(cmp.Or(r.MaxLength, DefaultLength), MinLength)
	if len(name) <= limit {
		return name
	}
	return name[:limit-7] + "_" + hash(name)
}

// legal replaces each run of other characters: with "_" if it is ASCII, else with its hash, so
// that 天气 and 地图 stay apart.
func legal(name string) string {
	var out strings.Builder
	for name != "" {
		var run string
		run, name = cutRun(name, allowed)
		out.WriteString(run)
		run, name = cutRun(name, func(r rune) bool { return !allowed(r) })
		if strings.ContainsFunc(run, func(r rune) bool { return r >= utf8.RuneSelf }) {
			out.WriteString("u" + hash(run))
		} else if run != "" {
			out.WriteByte('_')
		}
	}
	name = cmp.Or(strings.Trim(out.String(), "_"), "mcp_tool")
	if !letter(rune(name[0])) {
		return "mcp_" + name
	}
	return name
}

func cutRun(s string, in func(rune) bool) (run, rest string) {
	rest = strings.TrimLeftFunc(s, in)
	return s[:len(s)-len(rest)], rest
}

func letter(r rune) bool   { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func allowed(r rune) bool  { return letter(r) || '0' <= r && r <= '9' || r == '_' || r == '-' }
func hash(s string) string { return fmt.Sprintf("%.3x", sha1.Sum([]byte(s))) }
