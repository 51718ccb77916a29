package terminal

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAPasteIsOneMessageWithItsTabsAndLines(t *testing.T) {
	for pasted, want := range map[string]string{
		"一行\r":                     "一行",
		"a() {\r\n\tb~\r\n}\r/new": "a() {\n\tb~\n}\n/new",
		"y\ry\r":                   "y\ny",
		strings.Repeat("长", 9999):  strings.Repeat("长", 9999),
	} {
		var p pastes
		var editor strings.Builder
		p.relay(&editor, io.MultiReader(strings.NewReader("看："+pasteStart), iotest.OneByteReader(strings.NewReader(pasted+pasteEnd+"?"))))
		if shown := editor.String(); strings.ContainsAny(shown, "\r\n\t\x1b") || len(shown) > 100 || p.expand(shown) != "看："+want+"?" {
			t.Errorf("%.40q: the editor got %.200q, which stands for %.200q", pasted, shown, p.expand(shown))
		}
	}
}
