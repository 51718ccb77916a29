package skills

import (
	"strings"
	"testing"
)

func TestThePromptIsTheSkillWithoutItsHead(t *testing.T) {
	prompt := QQOnline()
	text, err := prompt.Text(t.Context(), nil)
	if err != nil || prompt.Name != "qq-online" || !strings.Contains(prompt.Description, "上号") || !strings.HasPrefix(text, "Go online on QQ, using") {
		t.Errorf("got %+v, %q, %v", prompt, text, err)
	}
}
