// Package skills offers the skill files of this folder as MCP prompts too.
package skills

import (
	"context"
	_ "embed"
	"strings"

	"magpie/internal/tool"
)

//go:embed qq-online/SKILL.md
var qqOnline string

// QQOnline is the routine with which a host's own agent answers the owner on QQ.
func QQOnline() tool.Prompt {
	head, body, _ := strings.Cut(strings.ReplaceAll(qqOnline, "\r", ""), "\n---\n")
	field := func(name string) string {
		_, rest, _ := strings.Cut(head, "\n"+name+": ")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	return tool.Prompt{
		Name: field("name"), Description: field("description"), Needs: "qq_wait_inbox",
		Text: func(context.Context, map[string]string) (string, error) { return strings.TrimSpace(body), nil },
	}
}
