package cli

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/text"
	"magpie/internal/tool"
)

func (c *cli) callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [key=value ...]",
		Short: "Call a tool, built in or upstream",
		Example: `  magpie call get_time timezone=UTC+8
  magpie call kb_remember --args '{"content":"小明的生日是3月14日"}'
  magpie call fs_read --help`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: c.completeCall,
	}
	asJSON := jsonFlag(cmd)
	object := cmd.Flags().String("args", "", "the arguments as one JSON object, or - to read it from standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
			a.AwaitTools(ctx, args[0])
			t, _ := findTool(a, args[0])
			arguments, err := c.arguments(t, *object, args[1:])
			if err != nil {
				return err
			}
			return c.printResult(a.Catalog.Call(ctx, tool.Call{Name: args[0], Args: arguments, Caller: tool.Owner("cli")}), *asJSON)
		})
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		cmd.SetContext(context.Background())
		if name := cmd.Flags().Arg(0); name == "" || c.describeTool(cmd, name, false) != nil {
			cmd.Root().HelpFunc()(cmd, args)
		}
	})
	return cmd
}

// arguments merges --args with key=value pairs, whose values take the type that t declares.
func (c *cli) arguments(t tool.Tool, object string, pairs []string) (jsontext.Value, error) {
	if object == "-" {
		data, err := io.ReadAll(c.stdin)
		if err == nil {
			object, err = text.Decoder{}.Decode(data, "")
		}
		if err != nil {
			return nil, err
		}
	}
	merged := map[string]jsontext.Value{}
	if object != "" && (tool.Unmarshal([]byte(object), &merged) != nil || merged == nil) {
		return nil, usagef("--args must be one JSON object, such as '{\"path\":\"notes.md\"}'")
	}
	declared := t.Arguments()
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("write the argument %q as key=value", pair)
		}
		i := slices.IndexFunc(declared, func(arg tool.Argument) bool { return arg.Name == name })
		if i < 0 && t.Name != "" && t.Server == "" {
			// A model's stray argument is ignored, but a person's typo should not be.
			return nil, usagef("%s has no argument %q; 'magpie tools %s' lists them", t.Name, name, t.Name)
		}
		if merged[name] = jsontext.Value(value); i >= 0 && declared[i].Type == "string" || !merged[name].IsValid() {
			merged[name], _ = tool.Marshal(value)
		}
	}
	return tool.Marshal(merged)
}

// printResult prints a call's answer. With asJSON that is always one JSON value: the answer
// itself if it is one, and otherwise the whole MCP result.
func (c *cli) printResult(result tool.Result, asJSON bool) (err error) {
	blocks := result.Blocks()
	switch {
	case result.Err != nil && !asJSON:
		return result.Err
	case len(blocks) == 1 && jsontext.Value(blocks[0].Text).IsValid() && (asJSON || result.Raw == nil):
		err = c.printJSON(jsontext.Value(blocks[0].Text))
	case asJSON:
		err = c.printJSON(result.Wire())
	default:
		for _, block := range blocks {
			if block.Type == "image" {
				block.Text = fmt.Sprintf("[%s, %d bytes; --json prints it]", block.MIMEType, len(block.Data))
			}
			if isTerminal(c.stdout) {
				block.Text = text.Printable(block.Text)
			}
			_, err = fmt.Fprintln(c.stdout, block.Text)
		}
	}
	if err == nil && result.IsError {
		return errReported
	}
	return err
}

// completeCall completes a tool's name and then its arguments. It starts no upstream.
func (c *cli) completeCall(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	a, err := app.New(c.source(cmd, app.OneShot), app.OneShot, io.Discard)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var choices []cobra.Completion
	if len(args) == 0 {
		for _, t := range a.Catalog.List(tool.Owner("cli")) {
			choices = append(choices, cobra.CompletionWithDesc(t.Name, summary(t)))
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
	if t, ok := findTool(a, args[0]); ok && cmd.Name() == "call" {
		for _, arg := range t.Arguments() {
			choices = append(choices, cobra.CompletionWithDesc(arg.Name+"=", arg.Description))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
