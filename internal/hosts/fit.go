package hosts

import (
	"fmt"
	"regexp"
	"slices"

	"magpie/internal/tool"
)

// Misfit is a way in which the tool list would break a host or a model API.
type Misfit struct{ Problem, Fix string }

// Misfits checks a tool list against the limits that hosts and model APIs are known to have.
func Misfits(tools []tool.Tool) (found []Misfit) {
	const fewer = "set gateway.auto_register to false, or give that host a named token with fewer tools"
	switch n := len(tools); {
	case n > 512:
		found = append(found, Misfit{fmt.Sprintf("%d tools are more than Gemini (512), OpenAI, DeepSeek and VS Code (128) take", n), fewer})
	case n > 128:
		found = append(found, Misfit{fmt.Sprintf("%d tools are more than OpenAI, DeepSeek and VS Code take (128)", n), fewer})
	}
	plainName := regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	// Each is matched with what follows it as a keyword, so that an argument of that name is not.
	notForGemini := regexp.MustCompile(`"(\$ref)":"|"(oneOf|allOf|type)":\[|"(exclusiveM(?:in|ax)imum)":[-\d]|"(propertyNames|patternProperties)":\{`)
	for _, t := range tools {
		leaveOut := fmt.Sprintf("if that host matters to you, add the tool to mcpServers.%s.ignore_tools", t.Server)
		if len(t.Name) > 50 {
			found = append(found, Misfit{t.Name + ": the name is too long for Claude Code, Cursor and Gemini CLI, which add a prefix", "set gateway.tool_name_max_length to 50"})
		}
		for _, arg := range t.Arguments() {
			if slices.Contains([]string{"tool", "context", "run_context", "handler", "method_name", "cls", "self", "tool_call_timeout"}, arg.Name) {
				found = append(found, Misfit{fmt.Sprintf("%s: AstrBot's native client cannot pass an argument named %q", t.Name, arg.Name), leaveOut})
			}
			if !plainName.MatchString(arg.Name) {
				found = append(found, Misfit{fmt.Sprintf("%s: Anthropic's API refuses the argument name %q, and with it every request", t.Name, arg.Name), leaveOut})
			}
		}
		if keyword := notForGemini.FindSubmatch(t.Schema); keyword != nil {
			use := fmt.Sprintf("%q", slices.Concat(keyword[1:]...))
			if use == `"type"` {
				use = "a list of types"
			}
			found = append(found, Misfit{fmt.Sprintf("%s: Gemini's API may refuse its schema's use of %s", t.Name, use), leaveOut})
		}
	}
	return found
}
