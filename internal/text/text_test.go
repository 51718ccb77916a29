package text

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"magpie/internal/tool"
)

func TestDecode(t *testing.T) {
	long := strings.Repeat("好", 100)
	for _, c := range []struct{ name, data, named, legacy, want, encoding string }{
		{name: "empty", encoding: "utf-8"},
		{name: "emoji", data: "hello 🐦 world", want: "hello 🐦 world", encoding: "utf-8"},
		{name: "UTF-8 BOM", data: "\xEF\xBB\xBF你好", want: "你好", encoding: "utf-8"},
		{name: "UTF-16LE", data: "\xFF\xFE\x60\x4F\xFD\xFF", want: "你\uFFFD", encoding: "utf-16le"},
		{name: "UTF-16BE", data: "\xFE\xFF\x4F\x60", want: "你", encoding: "utf-16be"},
		{name: "UTF-32", data: "\xFF\xFE\x00\x00\x60\x4F\x00\x00", want: "你", encoding: "utf-32le"},
		{name: "GBK", data: "\xC4\xE3\xBA\xC3", want: "你好", encoding: "gb18030"},
		{name: "GB2312 label on more", data: "\x95\x32\x82\x36", named: "GB2312", want: "𠀀", encoding: "gb18030"},
		{name: "BOM beats label", data: "\xEF\xBB\xBF你", named: "big5", want: "你", encoding: "utf-8"},
		{name: "Python's name", data: "caf\xE9", named: "latin-1", want: "café", encoding: "windows-1252"},
		{name: "legacy setting", data: "\xA7\x41", legacy: "big5", want: "你", encoding: "big5"},
		{name: "named with a bad byte", data: long + "\xFF", named: "utf-8", want: long + "\uFFFD", encoding: "utf-8"},
	} {
		decoder := Decoder{Legacy: c.legacy}
		got, err := decoder.Decode([]byte(c.data), c.named)
		enc, _ := decoder.Choose([]byte(c.data), c.named)
		if err != nil || got != c.want || enc.Name != c.encoding {
			t.Errorf("%s: got %q as %s (%v), want %q as %s", c.name, got, enc.Name, err, c.want, c.encoding)
		}
	}
}

func TestWhatDoesNotDecodeNamesTheArgument(t *testing.T) {
	for _, c := range [][2]string{{"h\x00i\x00", ""}, {"caf\xE9\n", ""}, {"\xC4\xE3\xBA\xC3", "utf-8"}, {"\xFF\xFE\x60", ""}, {"x", "klingon"}} {
		_, err := Decoder{}.Decode([]byte(c[0]), c[1])
		if code := tool.CodeOf(err); code != tool.Unreadable && code != tool.Invalid || !strings.Contains(err.Error(), "encoding") {
			t.Errorf("%q: %v", c, err)
		}
	}
}

func TestEncodeNamesWhatDoesNotFit(t *testing.T) {
	enc, _ := Decoder{}.Choose(nil, "big5")
	if _, err := enc.Encode("你🐦好"); err == nil || !strings.Contains(err.Error(), `"🐦"`) {
		t.Error(err)
	}
}

func TestOffsetsFindTheSameCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		enc, _ := Decoder{}.Choose(nil, rapid.SampledFrom([]string{"utf-8", "gb18030", "utf-16be", "utf-32le"}).Draw(t, "encoding"))
		var data []byte
		var offsets, want []int
		length := 0
		for _, part := range rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("a\r\né好𠀀")))).Draw(t, "parts") {
			encoded, _ := enc.Encode(part)
			data, length = append(data, encoded...), length+len(part)
			offsets, want = append(offsets, length), append(want, len(data))
		}
		enc.Offsets(data, offsets)
		for i := range want {
			if offsets[i] != want[i] {
				t.Fatalf("got %v, want %v", offsets, want)
			}
		}
	})
}

func TestUnixLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.StringOf(rapid.RuneFrom([]rune("a\r\n"))).Draw(t, "text")
		if got, want := string(UnixLines([]byte(s))), strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestCutKeepsCharactersWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, n := rapid.String().Draw(t, "text"), rapid.IntRange(0, 20).Draw(t, "n")
		if got, cut := Cut(s, n); got != string([]rune(s)[:min(n, utf8.RuneCountInString(s))]) || cut != (got != s) {
			t.Fatalf("Cut: %q, %v", got, cut)
		}
		got, cut := CutBytes(s, n)
		if !utf8.ValidString(got) || !strings.HasPrefix(s, got) || len(got) > n || cut != (got != s) || cut && len(got) <= n-utf8.UTFMax {
			t.Fatalf("CutBytes: %q, %v", got, cut)
		}
	})
}

func FuzzStreamsDecodeLikeWholes(f *testing.F) {
	for _, seed := range []string{"", "你好，世界🐦🐦🐦", "\xFF\xFEa\x00", "12345678\xC4\xE3", "1234567\x00", "好好好\xE5\xA5"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, wantErr := Decoder{}.Decode(data, "")
		enc, err := Decoder{}.ChooseAt(bytes.NewReader(data), "", make([]byte, 8))
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(enc.NewReader(bytes.NewReader(data)))
		if tool.CodeOf(err) != tool.CodeOf(wantErr) || err == nil && (string(got) != want || !utf8.Valid(got)) {
			t.Fatalf("got %q (%v), want %q (%v)", got, err, want, wantErr)
		}
	})
}

func TestZeroBytesAreNamedAsTheCause(t *testing.T) {
	for _, data := range []string{"log\n\x00\x00more", "\x89PNG\x00"} {
		if _, err := (Decoder{}).Decode([]byte(data), ""); err == nil || !strings.Contains(err.Error(), "zero bytes") {
			t.Errorf("%q: %v", data, err)
		}
	}
}
