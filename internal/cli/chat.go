package cli

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"magpie/internal/agent/terminal"
	"magpie/internal/app"
	"magpie/internal/extract"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/wake"
)

const maxChatInput = 32 << 20

type chatFlags struct {
	prompt, conversation string
	attach               []string
	fresh                bool
	asJSON               *bool
}

func (c *cli) chatCommands() []*cobra.Command {
	var f chatFlags
	chat := &cobra.Command{
		Use:   "chat",
		Short: "Talk to the assistant, which can use every tool",
		Example: `  magpie chat
  magpie chat -p '厦门明天下雨吗？'
  git diff | magpie chat -p 'Sum this up' --attach -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			once, mode := cmd.Flags().Changed("prompt"), app.Chat
			if once || !isTerminal(c.stdin) {
				mode = app.OneShot
			}
			if *f.asJSON && !once {
				return usagef("--json needs -p")
			}
			return c.withApp(cmd, mode, func(ctx context.Context, a *app.App) error { return c.chat(ctx, a, f, once) })
		},
	}
	chat.Flags().StringVarP(&f.prompt, "prompt", "p", "", "answer this and exit")
	chat.Flags().StringArrayVar(&f.attach, "attach", nil, "a file or image to send with the first message, or - for standard input")
	chat.Flags().StringVar(&f.conversation, "conversation", "", `the conversation to continue (default "default"; with -p, none)`)
	chat.Flags().BoolVar(&f.fresh, "new", false, "start the conversation afresh")
	f.asJSON = jsonFlag(chat)

	var socket string
	tools := &cobra.Command{
		Use:   "agent-tools",
		Short: "Serve MCP to the agent that QQ wakes, asking the owner there before risky calls",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if socket != "" {
				return wake.Relay(cmd.Context(), socket, c.stdin, c.stdout)
			}
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // outlive the agent long enough to end the upstreams
			return c.withApp(cmd, app.Stdio, func(ctx context.Context, a *app.App) error { return a.ServeAgent(ctx, c.stdin, c.stdout) })
		},
	}
	tools.Flags().StringVar(&socket, "socket", "", "relay to the magpie that started the agent")
	_ = tools.Flags().MarkHidden("socket") // it was just declared
	return []*cobra.Command{chat, tools}
}

func (c *cli) chat(ctx context.Context, a *app.App, f chatFlags, once bool) error {
	cfg := a.Config()
	if cfg.LLM.Model == "" {
		return usagef("no model is set up; set llm.base_url, llm.api_key and llm.model in the config, or LLM_BASE_URL, LLM_API_KEY and LLM_MODEL")
	}
	decoder := text.Decoder{Legacy: cfg.LegacyEncoding}
	first := terminal.Message{Text: f.prompt}
	for _, name := range f.attach {
		if err := c.attach(ctx, decoder, &first, name); err != nil {
			return fmt.Errorf("cannot attach %s: %w", name, err)
		}
	}
	chat := &terminal.Chat{Agent: a.Assistant, Conversation: "chat:" + f.conversation, Library: a.Library(tool.Owner("chat")), Out: c.stdout, Notes: c.stderr}
	if f.conversation == "" && once {
		chat.Conversation = "once:" + rand.Text()
		defer a.Store.DeleteConversation(context.WithoutCancel(ctx), chat.Conversation) //nolint:errcheck // the answer matters more
	} else if f.conversation == "" {
		chat.Conversation = "chat:default"
	}
	if f.fresh {
		if err := a.Assistant().Reset(ctx, chat.Conversation); err != nil {
			return err
		}
	}
	a.AwaitTools(ctx, "")
	// The line editor draws on standard output, so both must be the terminal.
	if isTerminal(c.stdin) && isTerminal(c.stdout) {
		chat.Keyboard = terminal.OpenKeyboard(ctx, chat.Library)
		defer chat.Keyboard.Close()
	}
	switch {
	case once:
		return c.answerOnce(ctx, chat, first, *f.asJSON)
	case chat.Keyboard != nil:
		fmt.Fprintf(c.stderr, "Talking to %s. /help lists the commands, and /new starts afresh.\n", cfg.LLM.Model)
		return chat.Run(ctx, first, chat.Keyboard.Message)
	}
	return chat.Run(ctx, first, c.linesOf(ctx, decoder))
}

func (c *cli) answerOnce(ctx context.Context, chat *terminal.Chat, m terminal.Message, asJSON bool) error {
	answer, err := chat.Once(ctx, m)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped")
	case err != nil:
		return err
	case asJSON:
		return c.printJSON(map[string]string{"answer": answer})
	}
	_, err = fmt.Fprintln(c.stdout, answer)
	return err
}

// linesOf reads the messages of a script, one to a line.
func (c *cli) linesOf(ctx context.Context, decoder text.Decoder) func() (string, error) {
	pipe, feed := io.Pipe()
	go func() {
		feed.CloseWithError(c.copyScript(feed, decoder))
	}()
	context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })
	lines := bufio.NewScanner(pipe)
	lines.Buffer(nil, maxChatInput)
	return func() (string, error) {
		if lines.Scan() {
			return decoder.Decode(lines.Bytes(), "")
		}
		if err := lines.Err(); err != nil {
			return "", err
		}
		return "", io.EOF
	}
}

// copyScript decodes a file whole, which UTF-16 needs. A pipe is passed on as it comes,
// since its writer may be waiting for an answer.
func (c *cli) copyScript(to io.Writer, decoder text.Decoder) error {
	from := c.stdin
	if file, ok := from.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			encoding, err := decoder.ChooseAt(file, "", make([]byte, 64<<10))
			if err != nil {
				return err
			}
			from = encoding.NewReader(file)
		}
	}
	_, err := io.Copy(to, from)
	return err
}

func (c *cli) attach(ctx context.Context, decoder text.Decoder, m *terminal.Message, name string) error {
	source := c.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxChatInput+1))
	if err != nil {
		return err
	}
	if len(data) > maxChatInput {
		return fmt.Errorf("it is over %d MB", maxChatInput>>20)
	}
	// Text that starts with "BM" looks like a bitmap, which no model takes anyway.
	if kind := http.DetectContentType(data); strings.HasPrefix(kind, "image/") && kind != "image/bmp" {
		m.Images = append(m.Images, tool.Image(kind, data))
		return nil
	}
	document, err := extract.Read(ctx, decoder, extract.Source{Name: name, Data: data})
	m.Attached += fmt.Sprintf("[%s]\n%s\n%s", name, document.Text, document.Warning)
	return err
}
