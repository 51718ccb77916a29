package extract

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/traditionalchinese"
	"pgregory.net/rapid"

	"magpie/internal/testenv"
	"magpie/internal/text"
	"magpie/internal/tool"
)

func mustReadHTML(t *testing.T, source string, opts HTMLOptions) Page {
	t.Helper()
	page, err := HTML(source, opts)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func checkPageText(t *testing.T, got string, has, lacks []string) {
	t.Helper()
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	for _, want := range has {
		if !strings.Contains(squeeze(got), squeeze(want)) {
			t.Errorf("%q is missing", want)
		}
	}
	for _, unwanted := range lacks {
		if strings.Contains(squeeze(got), squeeze(unwanted)) {
			t.Errorf("%q is present", unwanted)
		}
	}
}

func TestHTMLSamples(t *testing.T) {
	for _, sample := range testenv.Pages() {
		t.Run(sample.Name, func(t *testing.T) {
			data, err := os.ReadFile(testenv.Sample(t, "samples/html/"+sample.Name))
			if err != nil {
				t.Fatal(err)
			}
			source, err := DecodeHTML(text.Decoder{}, data, "")
			if err != nil {
				t.Fatal(err)
			}
			checkPageText(t, mustReadHTML(t, source, HTMLOptions{}).Text, sample.Has, append(sample.Lacks, "SCRIPT-REMOVED", "\uFFFD"))
			checkPageText(t, mustReadHTML(t, source, HTMLOptions{Whole: true}).Text, sample.Has, []string{"SCRIPT-REMOVED"})
		})
	}
}

func TestHTMLMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"<p>今天<b>不</b>停水, a <a href=/x>link</a>\n and <i>a_b * c</i> &lt;b&gt;</p><p>x<br>y":                                     "今天不停水, a link and a_b * c <b>\n\nx\ny",
		"<h2>Title<a href=#t>#</a></h2><h3></h3>text":                                                                            "## Title\n\ntext",
		"<ul><li><p>a<ol start=9><li>b<li>c<br>d</ol><li><li>e</ul>f":                                                            "- a\n  9. b\n  10. c\n      d\n- e\n\nf",
		"a<blockquote><p>b<p>c</blockquote>d":                                                                                    "a\n\n> b\n>\n> c\n\nd",
		"<pre><code class='x language-go'>if a {\n\n\t<b>b</b>(\"```\")\n}\n</code></pre>":                                       "````go\nif a {\n\n\tb(\"```\")\n}\n````",
		"<pre><code>a</code><code>&nbsp;b</code><ul class=pre-numbering><li>1</ul></pre>":                                        "```\na\n b\n```",
		"<table><tr><td class=gutter><pre>1</pre><td><pre><div><a href=#1>1</a>a</div><div>b</div></pre>":                        "```\na\nb\n```",
		"run <code>a`b</code> or <code>c</code>, <del>9</del> 10<sup>3</sup> 1<sup>st</sup>":                                     "run `` a`b `` or `c`, ~~9~~ 10^3 1st",
		"<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d|e<td><p>f<p>g<tr><td>h<td>i":                                    "| a |  | b |\n|---|---|---|\n| c | d\\|e | f g |\n| c | h | i |",
		"<table><tr><td>a<tr><td>b<td>c</table>":                                                                                 "| a |  |\n|---|---|\n| b | c |",
		"<table><tr><td>menu<td><p>one<p>two</table>":                                                                            "menu\n\none\n\ntwo",
		"<span class=katex><math><mi>x</mi><annotation encoding=application/x-tex>x^2</annotation></math><span>x2</span></span>": "$x^2$",
		"<script type=math/tex>a<b</script>":                                                                                     "$a<b$",
		"a<p hidden>b<p style='DISPLAY: none'>c</p><noscript>d</noscript><style>e</style><svg><title/></svg><script/>f":          "af",
		"<body style='display:none'><div style='visibility: hidden'>微信</div><div hidden role=tabpanel>tab</div>":                 "微信\ntab",
		"<a href=/a>Home</a><a href=/b>About</a> <a href=/c>河北</a><a href=/d>保定</a>":                                             "Home About 河北保定",
		strings.Repeat("<font size=2>a", 2000):                                                                                   strings.Repeat("a", 2000),
	} {
		if got := mustReadHTML(t, source, HTMLOptions{Whole: true}).Text; got != want {
			t.Errorf("%.200s\ngot  %q\nwant %q", source, got, want)
		}
	}
}

func htmlProse(topic string, paragraphs int) string {
	return strings.Repeat("<p>About "+topic+", there is much to say, and this sentence says it at some length, with commas, as articles do.</p>", paragraphs)
}

const htmlMenu = `<nav><a href="/">Home page</a></nav><div class="sidebar"><a href="/ad">Buy now</a></div>`

func TestHTMLMainText(t *testing.T) {
	for name, c := range map[string]struct {
		body       string
		has, lacks []string
		whole      bool
	}{
		"article": {
			body: htmlMenu + `<article>` + htmlProse("nests", 8) + `<div class="header"><h2>Usage</h2></div><div class="extra"><pre>make nest</pre></div>` +
				`<p>As the ornithologist <span class="author">Li Hua</span> wrote, they are domed.</p><div class="share">Tweet this</div></article><footer>Imprint</footer>`,
			has: []string{"About nests", "## Usage", "make nest", "ornithologist Li Hua wrote"}, lacks: []string{"Home page", "Buy now", "Tweet this", "Imprint"},
		},
		"thread": {
			body: htmlMenu + `<div id="q"><div><div class="said">Why are magpies black?</div></div></div>` +
				`<div id="a"><div><div><div class="said">` + htmlProse("melanin", 12) + `</div></div></div></div>`,
			has: []string{"Why are magpies black?", "About melanin"}, lacks: []string{"Buy now"},
		},
		"notice":   {body: htmlMenu + "<p>No water on Saturday.</p>", has: []string{"No water", "Home page"}, whole: true},
		"noscript": {body: `<div id="app">Loading</div><noscript>` + htmlProse("forums", 8) + `</noscript>`, has: []string{"About forums"}},
		"huge":     {body: htmlMenu + strings.Repeat("<div>", 20) + htmlProse("size", 6000), has: []string{"About size"}, lacks: []string{"Home page"}, whole: true},
	} {
		t.Run(name, func(t *testing.T) {
			page := mustReadHTML(t, "<title> The <a> \n tag </title>"+c.body, HTMLOptions{})
			checkPageText(t, page.Text, c.has, c.lacks)
			if page.Whole != c.whole || page.Title != "The <a> tag" {
				t.Errorf("whole = %v, title = %q", page.Whole, page.Title)
			}
		})
	}
}

func TestHTMLLinks(t *testing.T) {
	base, _ := url.Parse("https://example.com/a/b")
	source := `<base href="/docs/">` + htmlMenu + `<article>` + htmlProse("links", 8) +
		`<p>See, if you will, <a href="x"><img></a><a href=" x ">the notes</a>, <a href="#top">top</a>, <a href="javascript:go()">go</a>.</p></article>`
	want := []Link{{"https://example.com/docs/x", "the notes"}, {"https://example.com/", "Home page"}, {"https://example.com/ad", "Buy now"}}
	if diff := cmp.Diff(want, mustReadHTML(t, source, HTMLOptions{Base: base, Links: true}).Links); diff != "" {
		t.Error(diff)
	}
}

func TestDecodeHTML(t *testing.T) {
	big5, _ := traditionalchinese.Big5.NewEncoder().String("喜鵲")
	for _, c := range []struct{ page, named string }{
		{"<!--" + strings.Repeat(" ", 2000) + `--><META http-equiv=Content-Type content="text/html; CHARSET=Big5">` + big5, ""},
		{"<meta charset=gbk>" + big5, "big5"},
		{"<meta charset=gb2312>喜鵲", ""},
		{"<meta charset=nonsense>\xcf\xb2\xf9\x6f", ""},
	} {
		if got, err := DecodeHTML(text.Decoder{}, []byte(c.page), c.named); err != nil || !strings.HasSuffix(got, ">喜鵲") {
			t.Errorf("%.40q: got %.60q, %v", c.page, got, err)
		}
	}
}

func TestHTMLLimits(t *testing.T) {
	for source, code := range map[string]tool.Code{
		strings.Repeat("<div>", 600):          tool.Unreadable,
		strings.Repeat("<br>", maxHTMLTags+1): tool.TooLarge,
	} {
		if _, err := HTML(source, HTMLOptions{}); tool.CodeOf(err) != code {
			t.Errorf("%.20s: got %v, want %s", source, err, code)
		}
	}
}

func TestHTMLStaysInProportion(t *testing.T) {
	var unclosed strings.Builder
	for i := range 400 {
		fmt.Fprintf(&unclosed, "<b id=%d>", i)
	}
	for _, source := range []string{
		"<p>" + unclosed.String() + strings.Repeat("<p>x", 2000),
		"<table>" + strings.Repeat("<tr><td colspan=999999 rowspan=999999>x<td>y", 500),
		strings.Repeat("<blockquote>", 400) + strings.Repeat("x<br>", 2000),
	} {
		var size int
		allocations := testing.AllocsPerRun(1, func() { size = len(mustReadHTML(t, source, HTMLOptions{Whole: true}).Text) })
		if size > 30*len(source) || int(allocations) > 5*len(source) {
			t.Errorf("%.30s: %d bytes gave %d bytes and %v allocations", source, len(source), size, allocations)
		}
	}
}

func TestHTMLKeepsEveryVisibleWord(t *testing.T) {
	tags := strings.Fields("p div b a code pre ul ol li blockquote h2 table tr td th caption sup del span br font")
	rapid.Check(t, func(t *rapid.T) {
		var source strings.Builder
		words := rapid.IntRange(1, 60).Draw(t, "words")
		for i := range words {
			fmt.Fprintf(&source, "<%s%s>w%d.", rapid.SampledFrom([]string{"", "", "/"}).Draw(t, "end"), rapid.SampledFrom(tags).Draw(t, "tag"), i)
		}
		page, err := HTML(source.String(), HTMLOptions{Whole: true})
		for i := range words {
			if err != nil || strings.Count(page.Text, fmt.Sprintf("w%d.", i)) != 1 {
				t.Fatalf("w%d in %s gave %q, %v", i, &source, page.Text, err)
			}
		}
	})
}

func FuzzHTML(f *testing.F) {
	f.Add(htmlMenu + "<div class=a>" + htmlProse("x", 6) + "<pre>a</pre><table><tr><td rowspan=2>a<td>b<tr><td>c</table></div>")
	f.Add("<title>a</title><svg><style/></svg><math alttext=x></math><noscript><ol><li><sup>2")
	f.Fuzz(func(t *testing.T, source string) {
		page, err := HTML(source, HTMLOptions{Links: true})
		if tool.CodeOf(err) == tool.Internal || utf8.ValidString(source) && !utf8.ValidString(page.Text) {
			t.Fatalf("got %q, %v", page.Text, err)
		}
	})
}
