package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"magpie/internal/text"
	"magpie/internal/tool"
)

// mostTools is how many are listed until the owner asks for all.
const mostTools = 200

// family is the tools of one upstream, or built-in ones on one subject.
type family struct {
	Name  string
	Tools []listedTool
}

type listedTool struct {
	Name, Summary, Link string
	Off                 bool
}

type toolsPage struct {
	place
	Families []family
	Unlisted int
	Chosen   *tool.Tool
	Fields   []field
	Schema   string
}

// subjects name the built-in tools by how their names start. They let a search in Chinese find them.
func subjects() [][3]string {
	return [][3]string{
		{"kb_", "Memory", "记忆与知识库"}, {"learn_", "Memory", "记忆与知识库"},
		{"web_", "Web", "网页与搜索"}, {"http_", "Web", "网页与搜索"},
		{"get_", "Time, weather and currency", "时间、天气与汇率"}, {"convert_", "Time, weather and currency", "时间、天气与汇率"},
		{"fs_", "Files", "文件"}, {"sqlite_", "Databases", "数据库"}, {"calendar_", "Calendar", "日历"}, {"reminder_", "Reminders", "提醒"},
		{"mail_", "Mail", "邮件"}, {"github_", "GitHub", "GitHub"}, {"qq_", "QQ", "QQ"}, {"", "Other", "其他"},
	}
}

func (c *Console) tools(v *visit) error {
	p := toolsPage{place: v.place()}
	type ranked struct {
		*tool.Tool
		rank   int
		family string
	}
	var found []ranked
	all, known, servers := c.Catalog.All(), subjects(), c.Config().MCPServers
	words := strings.Fields(strings.ToLower(v.field("q")))
	for i := range all {
		t := ranked{Tool: &all[i], rank: len(known)}
		if t.Server == "" {
			t.rank = slices.IndexFunc(known, func(s [3]string) bool { return strings.HasPrefix(t.Name, s[0]) })
			t.family = v.say(known[t.rank][1], known[t.rank][2])
		} else {
			upstream, _ := servers.Find(t.Server)
			t.family = cmp.Or(upstream.Title, t.Server)
		}
		if t.Name == v.field("name") {
			p.Chosen = t.Tool
		}
		if server := v.field("server"); (server == "" || server == t.Server) && (!t.Hidden || t.Server != "") && holdsAll(words, t.Name, t.family, t.Description) {
			if t.Off != "" {
				t.rank, t.family = len(known)+1, v.say("Switched off", "未启用")
			}
			found = append(found, t)
		}
	}
	slices.SortStableFunc(found, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Server, b.Server)) })
	if len(found) > mostTools && v.field("all") == "" {
		found, p.Unlisted = found[:mostTools], len(found)-mostTools
	}
	for i, t := range found {
		if i == 0 || t.family != found[i-1].family {
			p.Families = append(p.Families, family{Name: t.family})
		}
		summary, _ := text.Cut(t.Description, 100)
		last := &p.Families[len(p.Families)-1]
		last.Tools = append(last.Tools, listedTool{t.Name, summary, p.With("name", t.Name), t.Off != ""})
	}
	if p.Chosen != nil {
		p.Fields, p.Schema = fieldsOf(*p.Chosen), readable(string(p.Chosen.Schema)).Text
	}
	return v.page("tools", p)
}

func holdsAll(words []string, texts ...string) bool {
	if len(words) == 0 {
		return true
	}
	joined := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(joined, word) })
}

func (c *Console) runTool(v *visit) error {
	t, _ := c.Catalog.Lookup(owner(), v.field("tool")) // the call says what is wrong with a name
	args, err := v.arguments(fieldsOf(t))
	if err != nil {
		return err
	}
	started := time.Now()
	result := c.Catalog.Call(v.Context(), tool.Call{Name: v.field("tool"), Args: args, Caller: owner()})
	out := struct {
		Failed  bool
		Micros  int64
		Problem *problem
		Texts   []excerpt
		Images  []tool.Block
	}{Failed: result.IsError, Micros: time.Since(started).Microseconds()}
	blocks := result.Blocks()
	if result.Err != nil {
		if out.Problem = v.problem(result.Err); result.Err.Detail == nil {
			blocks = nil
		}
	} else if len(blocks) == 0 {
		blocks = []tool.Block{tool.Text(string(result.Wire()))} // it may have only structured content
	}
	for _, block := range blocks {
		if block.Type == "image" {
			out.Images = append(out.Images, block)
		} else {
			out.Texts = append(out.Texts, readable(block.Text))
		}
	}
	return v.fragment("result", out)
}
