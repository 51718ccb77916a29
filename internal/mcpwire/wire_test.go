package mcpwire

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"magpie/internal/tool"
)

func TestParseRefusals(t *testing.T) {
	for _, c := range []struct {
		frame, id string
		code      int64
	}{
		{`hello`, "", CodeParse},
		{``, "", CodeParse},
		{`{"jsonrpc":"2.0","id":7,"method":"ping"`, "7", CodeParse},
		{`{"jsonrpc":"2.0","id":7,"method":"ping"}{}`, "7", CodeParse},
		{`{"result":{"n":NaN},"jsonrpc":"2.0","id":"a"}`, `"a"`, CodeParse},
		{`{"result":{"n":NaN,"id":3}}`, "", CodeParse},
		{"{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"\xc4\xe3\"}", "7", CodeParse},
		{`{"jsonrpc":"2.0","id":1,"method":"x","params":{"a":` + strings.Repeat("[", 100_000), "1", CodeParse},
		{`{"id":7,"method":"ping"}`, "7", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, "", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"method":"ping","params":[]}`, "7", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"method":3}`, "7", CodeInvalidRequest},
	} {
		m, err := Parse([]byte(c.frame))
		if err == nil || err.Code != c.code || string(m.ID) != c.id {
			t.Errorf("%.80s: got id %s and %v, want %s and code %d", c.frame, m.ID, err, c.id, c.code)
		}
	}
}

func TestValuesSurvive(t *testing.T) {
	const params = `{"big":12345678901234567890,"exact":1.10,"cut":"\ud83d","html":"<&>"}`
	m, err := Parse([]byte("{\r\n\"jsonrpc\":\"2.0\",\"id\":9007199254740993,\"method\":\"x\",\"params\":" + strings.Replace(params, ",", ",\r\n", 1) + "}"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(m.Frame().Bytes()), `{"jsonrpc":"2.0","id":9007199254740993,"method":"x","params":`+params+`}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEditRemovesEverySpelling(t *testing.T) {
	got := Edit([]byte(`{"name":"a","Name":"b","n\u0061me":"c","keep":[1,{"name":2}],"gone":1}`), Set{"name", []byte(`"z"`)}, Set{Name: "gone"})
	if want := `{"name":"z","keep":[1,{"name":2}]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzParse holds the parser and the skipper to the standard library's reading.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"a","params":{ "a\\" : "\\\"}" , "b":[{"c":"]"}],"n":-1e3 ,"t":true}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":"x","error":{"code":1,"message":"m","data":[1]}}`))
	f.Add([]byte(`{"result":{"":{}},"jsonrpc":"2.0","id":2}`))
	f.Add([]byte(`{"\ud83d\u00e9\/":["\ud83d\ude00\b\udc00",-0.10E+2,0,null,false],"a":"\"\"\"\"\"\"\"\"\\"} `))
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, refusal := Parse(frame)
		if line := (Message{ID: m.ID, Error: refusal}).Frame().Bytes(); refusal != nil && (!json.Valid(line) || !utf8.Valid(line)) {
			t.Fatalf("the refusal is not JSON: %q", line)
		}
		if refusal == nil {
			if line := m.Frame().Bytes(); !json.Valid(frame) || !json.Valid(line) || bytes.ContainsAny(line, "\r\n") {
				t.Fatalf("%q became %q", frame, line)
			}
		}
		isObject := json.Valid(frame) && jsontext.Value(frame).Kind() == '{'
		if err := tool.EachMember(frame, func([]byte, jsontext.Value) {}); isObject != (err == nil) {
			t.Fatalf("%q gave %v", frame, err)
		}
		var want map[string]json.RawMessage
		if !utf8.Valid(frame) || json.Unmarshal(frame, &want) != nil || want == nil {
			return
		}
		got := map[string]json.RawMessage{}
		for name, value := range Members(Edit(frame)) {
			got[string(name)] = value
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestMembersFindTheEndOfAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := Quote(rapid.StringOfN(rapid.SampledFrom([]rune(`""\\,}好a`)), 0, 700, -1).Draw(t, "text"))
		object := fmt.Appendf(nil, `{"a":%s,"b":[%[1]s],"last":"found"}`, text)
		if !bytes.Equal(Get(object, "a"), text) || Text(Get(object, "last")) != "found" {
			t.Fatalf("misread %s", object)
		}
	})
}

func TestLinesSkipOnlyWhatIsTooLong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 100_000
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 300, 65_500, 66_000, 99_000, 100_001, 131_060, 400_000}), 1, 5).Draw(t, "sizes")
		form := rapid.SampledFrom([]string{`{"id":4,"result":"@"}`, `{"result":"@","jsonrpc":"2.0","id":4}`}).Draw(t, "form")
		var lines []string
		for _, size := range sizes {
			lines = append(lines, strings.Replace(form, "@", strings.Repeat("x", size), 1))
		}
		read := Lines(strings.NewReader("\ufeff"+strings.Join(lines, "\r\n\n")), limit)
		for _, want := range lines {
			got, err := read()
			if long, ok := errors.AsType[*TooLong](err); ok != (len(want) > limit) || ok && string(long.ID) != "4" || !ok && string(got) != want {
				t.Fatalf("a line of %d bytes gave %d bytes and %#v", len(want), len(got), err)
			}
		}
		if _, err := read(); !errors.Is(err, io.EOF) {
			t.Fatalf("got %v at the end", err)
		}
	})
}

func TestEvents(t *testing.T) {
	long := strings.Repeat("y", 9000)
	events := NewEvents(iotest.HalfReader(strings.NewReader(": hello\n\nid: 1\r\nretry: 50\r\ndata:\r\n\r\n"+
		"event: endpoint\ndata: /m?a=b:c\n\n"+"data: {\ndata: }\n\n"+": "+long+"\ndata:"+long+"\n\n"+"data:"+long+long+"\n\n"+"data: cut")), 10_000)
	for _, want := range []string{"endpoint /m?a=b:c", "message {\n }", "message " + long} {
		if name, data, err := events.Next(); err != nil || name+" "+string(data) != want {
			t.Fatalf("got %s %.40q, %v; want %.40q", name, data, err, want)
		}
	}
	if _, _, err := events.Next(); !errors.As(err, new(*TooLong)) {
		t.Errorf("a long event gave %v", err)
	}
	if _, _, err := events.Next(); !errors.Is(err, io.EOF) || events.LastID != "1" || events.Retry != 50*time.Millisecond {
		t.Errorf("the end gave %v after id %q and retry %v", err, events.LastID, events.Retry)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add([]byte("event: a\ndata: {\"id\":1}\r\n\r\nretry: 5\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		events := NewEvents(bytes.NewReader(stream), 20)
		for {
			_, data, err := events.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			if len(data) > 20 || err == nil && len(data) == 0 {
				t.Fatalf("got %q, %v", data, err)
			}
		}
	})
}

func TestMirror(t *testing.T) {
	got := Mirror(
		Message{Method: "tools/call", Params: []byte(`{"name":"t","arguments":{"at":{"region":"华东"},"n":1e2,"none":null}}`)},
		[]byte(`{"properties":{"at":{"properties":{"region":{"x-mcp-header":"region"}}},"n":{"x-mcp-header":"N"},"none":{"x-mcp-header":"None"}}}`))
	want := http.Header{"Mcp-Method": {"tools/call"}, "Mcp-Name": {"t"}, "Mcp-Param-Region": {"华东"}, "Mcp-Param-N": {"100"}, "Mcp-Param-None": nil}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.Just("=?base64?QQ==?=")).Draw(t, "value")
		encoded := EncodeHeader(value)
		if decoded, err := DecodeHeader(encoded); err != nil || decoded != value || strings.ContainsAny(encoded, "\r\n") {
			t.Fatalf("%q became %q, then %q", value, encoded, decoded)
		}
	})
}
