package console

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"magpie/internal/agent"
	"magpie/internal/llm"
	"magpie/internal/tool"
)

// keepAlive is well within the minute of silence after which proxies hang up.
const keepAlive = 15 * time.Second

// line is one thing in a conversation: words, or a call of a tool.
type line struct {
	Role, Text string
	Call       *call
}

type call struct {
	// ID is the element's. A model's own ids may repeat.
	ID, Tool, Args string
	Result         excerpt
	Ended, Failed  bool
	Question       *agent.Approval
}

func newCall(c llm.Call) *call { return &call{ID: "call-" + rand.Text(), Tool: c.Name, Args: c.Args} }

func (c *call) end(result string, failed bool) {
	c.Result, c.Ended, c.Failed, c.Question = readable(result), true, failed, nil
}

func (c *Console) chat(v *visit) (err error) {
	p := struct {
		Model, File string
		Lines       []line
		Questions   []agent.Approval
	}{Model: c.Config().LLM.Model, File: c.configFile()}
	if p.Questions, err = c.Assistant().Pending(v.Context()); err != nil {
		return err
	}
	if !v.wantsPage() {
		return v.page("chat", p) // the script keeps its own lines, and only looks for questions
	}
	history, err := c.Assistant().History(v.Context(), via)
	if err != nil {
		return err
	}
	calls := map[string]*call{}
	for _, m := range history {
		if answered := calls[m.CallID]; m.Role == llm.Tool && answered != nil {
			answered.end(m.Text, strings.HasPrefix(m.Text, `{"ok":false`) || strings.HasPrefix(m.Text, "The tool failed: "))
		} else if m.Role != llm.Tool && m.Text != "" {
			p.Lines = append(p.Lines, line{Role: m.Role, Text: m.Text})
		}
		for _, made := range m.Calls {
			calls[made.ID] = newCall(made)
			p.Lines = append(p.Lines, line{Call: calls[made.ID]})
		}
	}
	return v.page("chat", p)
}

// update is one event of a turn: more of the answer, or an element to add or to replace.
type update struct {
	Text string        `json:"text,omitzero"`
	HTML template.HTML `json:"html,omitzero"`
	// End tells a turn that is over from a connection that broke.
	End bool `json:"end,omitzero"`
}

// send streams one turn, which stops if the browser leaves.
func (c *Console) send(v *visit) error {
	if c.Config().LLM.Model == "" {
		return tool.Errorf(tool.Disabled, "%s", v.say("No model is set up.", "还没有配置模型。"))
	}
	updates := make(chan update)
	element := func(name string, data any) {
		html, _ := v.render(name, data) // the same templates show the history
		updates <- update{HTML: html}
	}
	calls := map[string]*call{}
	follow := func(e agent.Event) {
		switch e.Kind {
		case agent.Said:
			updates <- update{Text: e.Text}
			return
		case agent.Calling:
			calls[e.Call.ID] = newCall(e.Call)
		case agent.Asking:
			calls[e.Call.ID].Question = &e.Approval
		case agent.Returned:
			calls[e.Call.ID].end(e.Text, e.Failed)
		}
		element("call", calls[e.Call.ID])
	}
	var streaming sync.WaitGroup
	streaming.Go(func() { stream(v.w, updates) })
	defer streaming.Wait()
	defer close(updates)
	_, err := c.Assistant().Turn(v.Context(), agent.Input{Conversation: via, Caller: owner(), Text: v.field("text"), On: follow})
	if err != nil {
		element("problem", v.problem(err))
	}
	updates <- update{End: true}
	return nil
}

// stream writes updates as server-sent events. It takes them all, even if no one is listening.
func stream(w http.ResponseWriter, updates <-chan update) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	for {
		_ = http.NewResponseController(w).Flush()
		select {
		case u, open := <-updates:
			if !open {
				return
			}
			encoded, _ := tool.Marshal(u)
			fmt.Fprintf(w, "data: %s\n\n", []byte(encoded))
		case <-time.After(keepAlive):
			fmt.Fprint(w, ":\n\n")
		}
	}
}

func (c *Console) decide(v *visit) error {
	allow := v.field("allow") != ""
	if err := c.Assistant().Decide(v.Context(), v.field("question"), allow); err != nil {
		return err
	}
	if allow {
		return v.done("Allowed.", "已允许。")
	}
	return v.done("Declined.", "已拒绝。")
}

func (c *Console) resetChat(v *visit) error {
	if err := c.Assistant().Reset(v.Context(), via); err != nil {
		return err
	}
	return v.done("Started afresh.", "已开始新对话。")
}
