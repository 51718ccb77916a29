// Package terminal is the assistant at a command line.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"magpie/internal/agent"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Chat is one conversation with the owner.
type Chat struct {
	// Agent returns the assistant as it is configured now.
	Agent        func() *agent.Agent
	Conversation string
	Library      Library
	// Out gets the answers, and Notes everything else.
	Out, Notes io.Writer
	// Keyboard is nil when nobody is there to ask.
	Keyboard *Keyboard

	midLine bool // Out does not end in a line break
}

// Message is what the owner sends: their words, and what goes with them.
type Message struct {
	Text     string
	Attached string
	Images   []tool.Block
}

const help = `/new      start afresh        /prompts    list the prompts, used as /NAME [arg=value ...]
/help     show this           /resources  list the resources, attached as @NAME or @URI
/exit     leave (or Ctrl-D)   """         start and end a message of several lines
Ctrl-C stops an answer. Tab completes.`

// Run answers messages until next returns [io.EOF] or the owner leaves. First goes with the
// first of them. With a keyboard a failure is shown and the chat goes on; without, it ends.
func (c *Chat) Run(ctx context.Context, first Message, next func() (string, error)) error {
	for ctx.Err() == nil {
		line, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch line = strings.TrimSpace(line); strings.ToLower(line) {
		case "":
		case "/exit", "/quit":
			return nil
		case "/help":
			fmt.Fprintln(c.Out, help)
		case "/prompts", "/resources":
			fmt.Fprint(c.Out, text.Printable(c.Library.menu(ctx, strings.EqualFold(line, "/prompts"))))
		case "/new":
			if err = c.Agent().Reset(ctx, c.Conversation); err == nil {
				c.note("Started a new conversation.")
			}
		default:
			first.Text = line
			err = c.interruptible(ctx, first)
			first = Message{}
		}
		if err != nil && c.Keyboard == nil {
			return err
		}
		if err != nil {
			c.note("error: " + err.Error())
		}
	}
	return ctx.Err()
}

// interruptible streams one answer, which Ctrl-C stops.
func (c *Chat) interruptible(ctx context.Context, m Message) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	_, err := c.send(ctx, m, true)
	c.endLine()
	if errors.Is(err, context.Canceled) && c.Keyboard != nil {
		c.note("Stopped.")
		return nil
	}
	return err
}

// Once returns the answer to one message, and writes nothing to Out.
func (c *Chat) Once(ctx context.Context, m Message) (string, error) {
	answer, err := c.send(ctx, m, false)
	return text.Printable(answer), err
}

func (c *Chat) send(ctx context.Context, m Message, stream bool) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m, err := c.Library.expand(ctx, m)
	if err != nil {
		return "", err
	}
	return c.Agent().Turn(ctx, agent.Input{
		Conversation: c.Conversation, Caller: c.Library.Caller, Unattended: c.Keyboard == nil,
		Text: m.Text, Attached: m.Attached, Images: m.Images,
		On: func(e agent.Event) {
			switch {
			case e.Kind == agent.Said && stream:
				fmt.Fprint(c.Out, text.Printable(e.Text))
				c.midLine = !strings.HasSuffix(e.Text, "\n")
			case e.Kind == agent.Calling:
				c.note("→ " + brief(e.Call.Name+" "+e.Call.Args))
			case e.Kind == agent.Returned && e.Failed:
				c.note("✗ " + brief(e.Call.Name+": "+e.Text))
			case e.Kind == agent.Asking && !c.approve(ctx, e.Approval):
				cancel()
			}
		},
	})
}

// approve puts a question to the owner, and reports whether the turn should go on.
func (c *Chat) approve(ctx context.Context, q agent.Approval) bool {
	open, settled := context.WithCancel(ctx)
	defer settled()
	go func() { // it may expire, or be answered in the console
		defer settled()
		_, _ = c.Agent().Await(open, q)
	}()
	typed, err := c.Keyboard.answer(open, func() {
		c.note(fmt.Sprintf("This call %s:\n  %s\nAllow it? [y/N]", q.Reason, q.Call()))
	})
	if err != nil {
		return errors.Is(err, context.Canceled)
	}
	allow, _ := agent.ParseAnswer(typed)
	if err := c.Agent().Decide(ctx, q.ID, allow); err != nil {
		c.note("error: " + err.Error())
	}
	return true
}

func (c *Chat) endLine() {
	if c.midLine {
		fmt.Fprintln(c.Out)
		c.midLine = false
	}
}

func (c *Chat) note(line string) {
	c.endLine()
	fmt.Fprintln(c.Notes, text.Printable(line))
}

func brief(s string) string {
	s, cut := text.Cut(s, 200)
	if cut {
		s += "…"
	}
	return agent.Visible(s)
}
