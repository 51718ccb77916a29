package naming

import (
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestName(t *testing.T) {
	for _, test := range []struct {
		rules             Rules
		mount, name, want string
	}{
		{Rules{}, "github", "search", "github_search"},
		{Rules{}, "", "search", "search"},
		{Rules{}, "My Server", "ns::find.all", "My_Server_ns_find_all"},
		{Rules{}, "12306-mcp", "tickets", "mcp_12306-mcp_tickets"},
		{Rules{}, "", "::", "mcp_tool"},
		{Rules{}, "天气", "get", "u" + hash("天气") + "_get"},
		{Rules{Prefix: "mcp", MaxLength: 64}, "astrbot-mcp", "kb_search", "mcp_astrbot-mcp_kb_search"},
		{Rules{Prefix: "mcp", MaxLength: 16}, "astrbot-mcp", "kb_search", "mcp_astrb_5238bc"},
	} {
		if got := test.rules.Name(test.mount, test.name); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestClashes(t *testing.T) {
	got := Rules{}.Assign([]Item{
		{"s", "s", "a.b"}, {"s", "s", "a_b"}, {"s", "s", "a_b_2"},
		{"y", "", "search"}, {"x", "", "search"}, {"x", "", "get_time"},
	}, func(name string) bool { return name == "get_time" })
	if want := []string{"s_a_b_3", "s_a_b", "s_a_b_2", "search_2", "search", "get_time_2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamesAreLegalDistinctAndIndependentOfOrder(t *testing.T) {
	pattern := regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab2_-:. 天气🐦")), 0, 12, -1)
	item := rapid.Custom(func(t *rapid.T) Item {
		server := word.Draw(t, "server")
		return Item{server, server, word.Draw(t, "name")}
	})
	rapid.Check(t, func(t *rapid.T) {
		rules := Rules{Prefix: word.Draw(t, "prefix"), MaxLength: rapid.IntRange(MinLength, 64).Draw(t, "length")}
		items := rapid.SliceOfDistinct(item, rapid.ID).Draw(t, "items")
		owner := map[string]Item{}
		for i, name := range rules.Assign(items, nil) {
			if _, again := owner[name]; again || !pattern.MatchString(name) || len(name) > rules.MaxLength {
				t.Fatalf("%v is named %q", items[i], name)
			}
			owner[name] = items[i]
		}
		items = rapid.Permutation(items).Draw(t, "order")
		for i, name := range rules.Assign(items, nil) {
			if owner[name] != items[i] {
				t.Fatalf("%q moved from %v to %v", name, owner[name], items[i])
			}
		}
	})
}
