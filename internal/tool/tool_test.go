package tool_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

type sample struct {
	Name    string            `json:"name" jsonschema:"who" alias:"who"`
	Count   int               `json:"count,omitzero" default:"8" range:"1,50"`
	Rows    int               `json:"rows,omitzero" range:"1,9"`
	ID      int64             `json:"id,omitzero"`
	State   string            `json:"state,omitzero" enum:"open,closed"`
	Deep    *bool             `json:"deep,omitzero"`
	Tags    tool.List         `json:"tags,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	Params  []jsontext.Value  `json:"params,omitzero"`
}

func echo() tool.Tool {
	spec := tool.Spec{Name: "echo", Description: "Echo.", Effect: tool.Adds, Reach: tool.Local}
	return tool.New(spec, func(_ context.Context, in sample) (sample, error) { return in, nil })
}

func TestSloppyArguments(t *testing.T) {
	box := tooltest.New(t, []tool.Tool{echo()})
	for args, want := range map[string]string{
		`{"name":3,"count":"3","extra":1}`:                 `{"name":"3","count":3}`,
		`{"who":"a","count":null,"tags":"","state":""}`:    `{"name":"a","count":8}`,
		`{"name":"","count":999,"rows":0}`:                 `{"name":"","count":50}`,
		`{"name":"a","count":0,"rows":-4.0}`:               `{"name":"a","count":1,"rows":1}`,
		`{"name":"a","id":"9007199254740993","deep":"no"}`: `{"name":"a","count":8,"id":9007199254740993,"deep":false}`,
		`{"name":"a","state":"OPEN","tags":"偏好，饮食; x"}`:    `{"name":"a","count":8,"state":"open","tags":["偏好","饮食","x"]}`,
		`{"name":"a","tags":"['it's', 'b','c']"}`:          `{"name":"a","count":8,"tags":["it's","b","c"]}`,
		`{"name":"a","tags":[null,"[b]","[']"]}`:           `{"name":"a","count":8,"tags":["[b]","[']"]}`,
		`{"name":["\u82b1\u751f",1.50]}`:                   `{"name":"[\"花生\",1.50]","count":8}`,
		`{"name":"a","tags":["a,b",1]}`:                    `{"name":"a","count":8,"tags":["a","b","1"]}`,
		`{"name":"a","headers":"{\"n\":1,\"o\":null}"}`:    `{"name":"a","count":8,"headers":{"n":"1"}}`,
		`{"name":"a","params":[1,null,"x"]}`:               `{"name":"a","count":8,"params":[1,null,"x"]}`,
		`"{\"name\":{\"k\":1}}"`:                           `{"name":"{\"k\":1}","count":8}`,
	} {
		if result, err := box.Run("echo", args); err != nil || result.Content[0].Text != want {
			t.Errorf("%s: got %v, %v; want %s", args, result.Content, err, want)
		}
	}
	for args, want := range map[string]string{
		``:                         `"name" is required`,
		`{"name":null}`:            `"name" is required`,
		`[1]`:                      "one JSON object",
		`{"name":"a"`:              "one JSON object",
		`{"name":"a","count":1.5}`: `"count" must be of type integer, not 1.5`,
		`{"name":"a","deep":"eh"}`: `"deep" must be of type boolean`,
		`{"name":"a","state":"x"}`: "one of open, closed",
		`{"name":"a","headers":3}`: "of type object",
	} {
		if got := box.Fail(tool.Invalid, "echo", args); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"name":"a","count":"3","tags":["a"],"headers":{"a":1},"params":"[1]"}`)
	t := echo()
	f.Fuzz(func(tt *testing.T, args string) {
		if _, err := t.Run(tt.Context(), tool.Call{Args: []byte(args)}); tool.CodeOf(err) == tool.Internal {
			tt.Fatal(err)
		}
	})
}

func TestListing(t *testing.T) {
	got := string(echo().Listing())
	for _, want := range []string{
		`"properties":{"name":{"type":"string","description":"who"},"count":{"type":"integer","default":8},`,
		`"tags":{"type":"string"}`, `"required":["name"]`, `"annotations":{"destructiveHint":false,"openWorldHint":false}`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
	if args := echo().Arguments(); !args[0].Required || string(args[1].Default) != "8" || len(args[4].Enum) != 2 {
		t.Errorf("got %+v", args)
	}
}

func TestResults(t *testing.T) {
	failure := tool.Failure(tool.Errorf(tool.NotFound, "no <x>"))
	if got, want := string(failure.Wire()), `{"content":[{"type":"text","text":"{\"ok\":false,\"error\":{\"code\":\"NOT_FOUND\",\"message\":\"no <x>\",\"detail\":null}}"}],"isError":true}`; got != want {
		t.Errorf("got %s", got)
	}
	blocks := tool.Result{Raw: []byte(`{"content":[{"type":"image","data":"AQ==","mimeType":"image/png"},{"type":"new"}]}`)}.Blocks()
	if len(blocks) != 2 || blocks[0].Data[0] != 1 || blocks[1].Text != `{"type":"new"}` {
		t.Errorf("got %+v", blocks)
	}
}

func TestErrorsKeepEveryCause(t *testing.T) {
	err := tool.Errorf(tool.Unavailable, "%w (%w)", io.EOF, context.Canceled)
	if !errors.Is(err, io.EOF) || !errors.Is(err, context.Canceled) {
		t.Error("a cause was lost")
	}
}

func TestNamingASpeakerOnlyNarrows(t *testing.T) {
	for _, c := range []struct {
		caller            tool.Caller
		user, group, want string
	}{
		{tool.Owner("http"), "qq:1", "", "user:qq:1"},
		{tool.Owner("http"), "qq:1", "qq:2", "group:qq:2"},
		{tool.Guest("bot", "http"), "qq:1", "", "user:token:bot/qq:1"},
		{tool.Guest("bot", "http"), "token:other", "", "user:token:bot/token:other"},
	} {
		got, err := c.caller.For(c.user, c.group)
		if err != nil || got.Scope != c.want || !slices.Equal(got.Reads, []string{c.want, "public"}) {
			t.Errorf("got %+v, %v; want %s", got, err, c.want)
		}
		for _, scope := range []string{"owner", "user:qq:9", "user:token:bot"} {
			if _, err := got.ReadScopes(scope); tool.CodeOf(err) != tool.Denied {
				t.Errorf("%s can read %s", c.want, scope)
			}
		}
		if _, err := got.WriteScope("public"); tool.CodeOf(err) != tool.Denied {
			t.Errorf("%s can write to public", c.want)
		}
	}
	if _, err := (tool.Caller{}).WriteScope(""); err == nil {
		t.Error("the zero caller has a scope")
	}
}

func TestMatchAgreesWithGlobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{0,6}`).Draw(t, "name")
		want, _ := path.Match(pattern, name)
		if tool.Match([]string{pattern}, name) != want || tool.Match([]string{"*", "!" + pattern}, name) == want {
			t.Fatal("differs from path.Match")
		}
	})
}

func TestOptionalArgumentsKeepTheirType(t *testing.T) {
	schema := `{"properties":{"a":{"anyOf":[{"type":"string","enum":["x"]},{"type":"null"}],"description":"d"},
		"b":{"type":["null","integer"]},"c":{"anyOf":[{"type":"string"},{"type":"number"}]},"d":true}}`
	want := []tool.Argument{{Name: "a", Type: "string", Description: "d", Enum: []string{"x"}}, {Name: "b", Type: "integer"}, {Name: "c"}, {Name: "d"}}
	if got := (tool.Tool{Schema: []byte(schema)}).Arguments(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLongTextsAreEncodedAsAnyOther(t *testing.T) {
	type long struct {
		Path string `json:"path"`
		tool.Long
	}
	type plain struct {
		Path    string `json:"path"`
		Content string `json:"content"`
	}
	piece := rapid.OneOf(
		rapid.String(),
		rapid.SampledFrom([]string{`"`, `\`, "\n", " ", "!", "#", "]", "喜鹊", "plain ASCII", "\u2028"}),
		rapid.Map(rapid.Byte(), func(b byte) string { return string([]byte{b}) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		result, err := tool.New(tool.Spec{}, func(context.Context, struct{}) (long, error) {
			return long{"a", tool.Long{Content: text}}, nil
		}).Run(t.Context(), tool.Call{})
		if want, _ := tool.Marshal(plain{"a", text}); err != nil || result.Content[0].Text != string(want) {
			t.Fatalf("got %+v, %v; want %s", result, err, want)
		}
		quoted, _ := jsontext.AppendQuote(nil, text)
		if got := (tool.Result{Content: []tool.Block{tool.Text(text)}}).Wire(); string(got) != `{"content":[{"type":"text","text":`+string(quoted)+`}]}` {
			t.Fatalf("got %s, want the text as %s", got, quoted)
		}
	})
}
