package keyword

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSpellingsThatMeanTheSameGiveTheSameTerms(t *testing.T) {
	for _, pair := range [][2]string{
		{"臺灣的軟體很好，看著不錯", "台湾的软体很好,看着不错"},
		{"ＡＢＣ１２３", "abc123"},
		{"Café naïve", "cafe\u0301 NAIVE"},
		{"ﬁles running", "file runs"},
		{"bought children", "buying child"},
		{"co\u00adoperate", "cooperate"},
		{"ｶﾞｽ", "ガス"},
		{"⼩明", "小明"}, // the radical that PDFs often hold
		{"ΟΔΟΣ", "οδος"},
	} {
		a, b := Text{Body: pair[0]}.AppendTerms(nil), Text{Body: pair[1]}.AppendTerms(nil)
		if len(a) == 0 || !slices.Equal(a, b) {
			t.Errorf("%q gives %x, %q gives %x", pair[0], a, pair[1], b)
		}
	}
}

func TestListFindsTheBestFirst(t *testing.T) {
	texts := []Text{
		{Body: "小红的生日是5月1日"},
		{Body: "小明的生日是3月14日"},
		{Title: "getWeather", Body: "Forecast for a city"},
		{Title: "fs_read", Body: "Read a file"},
		{Body: "Alice went to Paris with her iPhone15"},
		{Body: "哪吒是一部电影 🐦"},
		{Body: "to be or not"},
		{Body: "東京タワーに行きました 서울에서"},
		{Body: "家里Wi-Fi的密码"},
		{Body: "E-mails pile up"},
		{Body: "tshirt"},
	}
	list := NewList(texts)
	for query, want := range map[string]int{
		"小明的生日是什么时候？": 1, "小明 生日": 1, "红": 0, "what is the weather?": 2, "reading files": 3,
		"Where did she go?": 4, "iphone 15": 4, "哪吒": 5, "🐦": 5, "to be": 6, "タワー": 7, "서울": 7,
		"wifi": 8, "WiFi": 8, "wi-fi": 8, "email": 9, "T-shirt": 10,
	} {
		if hits := list.Search(query, 3); len(hits) == 0 || hits[0].Index != want {
			t.Errorf("%q: got %v, want %d first", query, hits, want)
		} else if direct := Parse(query).Matched(texts[want]); direct != hits[0].Matched {
			t.Errorf("%q: matched %v in the list and %v alone", query, hits[0].Matched, direct)
		}
	}
	for _, query := range []string{"", "%", "zebra"} {
		if hits := list.Search(query, 3); len(hits) > 0 {
			t.Errorf("%q: got %v", query, hits)
		}
	}
}

func TestMatchedTellsAnAnswerFromChance(t *testing.T) {
	for _, c := range []struct {
		query, text string
		low, high   float64
	}{
		{"小明的生日是什么时候？", "小明的生日是3月14日", 1, 1},
		{"我的猫叫什么", "用户养了一只猫，名叫咪咪", 0.4, 0.6},
		{"今天天气怎么样", "明天是我的生日", 0.01, 0.2},
		{"When is Alice's birthday?", "Alice was born in June", 0.5, 0.5},
		{"天气", "每天都有力气。" + strings.Repeat("别的话。", 150), 0.01, 0.2},
		{"my to-do", "TODO: buy milk", 1, 1},
		{"to-do list", "a list of birds", 0.5, 0.5},
		{"", "anything", 0, 0},
	} {
		if got := Parse(c.query).Matched(Text{Body: c.text}); got < c.low || got > c.high {
			t.Errorf("%q in %q: %v", c.query, c.text, got)
		}
	}
}

func TestHighlightsPointIntoTheOriginal(t *testing.T) {
	text := "我的書：Ｒunning 在圖書館"
	var got []string
	for _, span := range Parse("图书馆的 runs").Highlights(text) {
		got = append(got, text[span.Start:span.End])
	}
	if strings.Join(got, "|") != "書|Ｒunning|圖書館" {
		t.Errorf("got %q", got)
	}
}

func FuzzTextMatchesItself(f *testing.F) {
	for _, seed := range []string{"小明的生日", "getHTTP2 ㍿ ½", "\xff\u0301a", "什么", "ｶﾞ❤️", "(1) 234-567 周日二十号 3 月"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		q := Parse(text)
		if got := q.Matched(Text{Body: text}); len(q.Terms) > 0 && got != 1 {
			t.Errorf("matched %v", got)
		}
		end := -1
		for _, span := range q.Highlights(text) {
			if span.Start <= end || span.End <= span.Start || utf8.ValidString(text) && !utf8.ValidString(text[span.Start:span.End]) {
				t.Errorf("bad span %v", span)
			}
			end = span.End
		}
	})
}
