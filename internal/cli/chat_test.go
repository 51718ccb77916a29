package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/cli"
	"magpie/internal/llm/llmtest"
)

func TestChatForScripts(t *testing.T) {
	model := llmtest.Func(t, func(r llmtest.Request) llmtest.Reply {
		if strings.HasSuffix(r.Last().Text, "time?") {
			return llmtest.Say("let me see").And("get_time", "{}")
		}
		return llmtest.Say(strings.ReplaceAll(r.Text()[len(r.Messages[0].Text):], "\n", " "))
	})
	t.Setenv("MAGPIE_HOME", t.TempDir())
	t.Setenv("LLM_BASE_URL", model.URL)
	chat := func(stdin string, args ...string) (stdout, stderr string, status int) {
		name := filepath.Join(t.TempDir(), "stdin")
		err := os.WriteFile(name, []byte(stdin), 0o600)
		file, _ := os.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		var out, notes strings.Builder
		status = cli.Main(append([]string{"chat"}, args...), file, &out, &notes)
		return out.String(), notes.String(), status
	}
	t.Setenv("LLM_MODEL", "")
	if _, notes, status := chat("", "-p", "hi"); status != 2 || !strings.Contains(notes, "LLM_MODEL") {
		t.Errorf("without a model: %d, %s", status, notes)
	}
	t.Setenv("LLM_MODEL", "m")
	if out, notes, _ := chat("", "-p", "time?", "--json"); !strings.HasPrefix(out, `{"answer":`) || !strings.Contains(out, "Asia/Shanghai") || notes != "→ get_time {}\n" {
		t.Errorf("got %q and %q", out, notes)
	}
	if out, _, _ := chat("\xc4\xe3\xba\xc3", "-p", "read", "--attach", "-"); !strings.Contains(out, "你好") || strings.Contains(out, "time?") {
		t.Errorf("got %q", out)
	}
	chat("\xff\xfe`O}Y\r\x00\n\x00") // as PowerShell saves it
	if out, _, status := chat("again\n"); !strings.Contains(out, "] 你好 ") || status != 0 {
		t.Errorf("the conversation did not go on: %q", out)
	}
	if _, notes, status := chat("", "-p", " "); status != 1 || !strings.Contains(notes, "empty") {
		t.Errorf("an empty prompt: %d, %s", status, notes)
	}
}
