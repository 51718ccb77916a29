package onebot

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"magpie/internal/tool"
)

func TestParseCQ(t *testing.T) {
	for text, want := range map[string]Message{
		"":                                  nil,
		"a&#91;0&#93; &amp;#91; &#44;":      {Text("a[0] &#91; &#44;")},
		"[CQ:at,qq=12] hi":                  {{"at", Data{"qq": "12"}}, Text(" hi")},
		"[CQ:image,url=a?b=1&amp;c=&#44;]x": {{"image", Data{"url": "a?b=1&c=,"}}, Text("x")},
		"&#91;CQ:at,qq=all&#93;":            {Text("[CQ:at,qq=all]")},
		"never [CQ:at,qq=1 closed":          {Text("never [CQ:at,qq=1 closed")},
		"[CQ:dice]":                         {{"dice", Data{}}},
	} {
		if got := ParseCQ(text); !reflect.DeepEqual(got, want) {
			t.Errorf("ParseCQ(%q) = %#v, want %#v", text, got, want)
		}
	}
}

func TestCQRoundTrip(t *testing.T) {
	awkward := rapid.StringMatching(`(\[CQ:|[][&,=;a鹊]|&amp;|&#91;|&#44;){1,8}`)
	rapid.Check(t, func(t *rapid.T) {
		message := Message{Text(awkward.Draw(t, "before")), {"image", Data{"url": awkward.Draw(t, "url")}}, Text(awkward.Draw(t, "after"))}
		if got := ParseCQ(message.CQ()); !reflect.DeepEqual(got, message) {
			t.Fatalf("%q came back as %#v", message.CQ(), got)
		}
	})
}

func TestMessageReadsAloud(t *testing.T) {
	for wire, want := range map[string]string{
		`[{"type":"at","data":{"qq":12}},{"type":"text","data":{"text":" a\u0000b"}}]`:                     "@12 ab",
		`{"type":"record","data":{"url":"/app/a.amr"}}`:                                                    "[voice message]",
		`[{"type":"share","data":{"title":"T","url":"u"}},{"type":"contact","data":{"type":"qq","id":5}}]`: "[card: T | u][contact: qq | 5]",
		`[{"type":"hologram","data":[1]},{"type":"dice"},null,{"data":{}}]`:                                "[hologram][dice][unknown]",
		`[{"type":"face","data":{"id":"14","raw":{"faceText":"/微笑"},"x":null}}]`:                           "[face: 微笑]",
		`"[CQ:image,summary=&#91;开心&#93;,emoji_id=1]"`:                                                     "[sticker: 开心]",
		`"[CQ:json,data={\"meta\":{\"news\":{\"title\":\"题\"&#44;\"jumpUrl\":\"u\"}}}]"`:                   "[card: 题 | u]",
		`"[CQ:json,data=broken]"`: "[card]",
		`null`:                    "",
	} {
		var message Message
		if err := tool.Unmarshal([]byte(wire), &message); err != nil || message.String() != want {
			t.Errorf("%s reads %q (%v), want %q", wire, message, err, want)
		}
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"post_type":"message","user_id":"1","message":"[CQ:reply,id=-5]a[CQ:json,data={}]"}`)
	f.Add(`{"post_type":"message","message":[{"type":"face","data":{"raw":{"faceText":1}}}]}`)
	f.Fuzz(func(t *testing.T, frame string) {
		if event, ok := parseEvent([]byte(frame)); ok {
			event.Message.Quoted()
			if strings.Contains(event.Message.String(), "\x00") {
				t.Error("NUL got through")
			}
		}
		if got := ParseCQ(Message{Text(frame)}.CQ()); frame != "" && !reflect.DeepEqual(got, Message{Text(frame)}) {
			t.Errorf("text came back as %#v", got)
		}
	})
}
