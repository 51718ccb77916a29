package agent

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"magpie/internal/llm"
	"magpie/internal/tool"
)

const maxParallel = 8

// step runs the calls of one message and adds it and their results to the conversation.
// Calls that only read run side by side; one that changes something runs alone, in its place.
func (t *turn) step(ctx context.Context, m llm.Message) ([]entry, error) {
	request := entry{Message: m}
	specs := make([]tool.Spec, len(m.Calls))
	for i, call := range m.Calls {
		if specs[i] = t.spec(call.Name); specs[i].Effect > tool.Reads && call.WellFormed() {
			request.Acted = append(request.Acted, call.Name)
		}
	}
	t.conv.add(request)
	if request.Acted != nil {
		if err := t.conv.save(ctx); err != nil {
			return nil, err
		}
	}

	results := make([]entry, len(m.Calls))
	var running errgroup.Group
	running.SetLimit(maxParallel)
	for i, call := range m.Calls {
		acts := specs[i].Effect > tool.Reads
		if acts {
			_ = running.Wait() // failures are results
		}
		t.emit(Event{Kind: Calling, Call: call})
		if refusal := t.admit(ctx, specs[i], call); refusal != nil {
			results[i] = failed(call, refusal)
			t.emit(Event{Kind: Returned, Call: call, Text: refusal.Message, Failed: true})
			continue
		}
		running.Go(func() error {
			results[i] = t.call(ctx, specs[i], call)
			return nil
		})
		if acts {
			_ = running.Wait()
		}
	}
	_ = running.Wait()

	t.conv.add(results...)
	if request.Acted != nil {
		if err := t.conv.save(ctx); err != nil {
			return nil, err
		}
	}
	return results, ctx.Err()
}

// spec is the declaration of a tool that the model may call, or else the zero Spec.
func (t *turn) spec(name string) tool.Spec {
	if name == searchName {
		return tool.Spec{Name: name, Effect: tool.Reads, Reach: tool.Local}
	}
	return specOf(t.tools, name)
}

func specOf(tools []tool.Tool, name string) tool.Spec {
	if i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i].Spec
	}
	return tool.Spec{}
}

// malformed refuses a call whose risk cannot be weighed.
func malformed(spec tool.Spec, call llm.Call) *tool.Error {
	switch {
	case spec.Name == "":
		return tool.Errorf(tool.NotFound, "there is no tool %.64q, or it is switched off in magpie's settings", call.Name)
	case !call.WellFormed():
		return tool.Errorf(tool.Invalid, "not run: the arguments must be one complete JSON object, not %.200q; call it again", call.Args)
	}
	return nil
}

// admit returns why a call may not run, asking the owner if it is theirs to say.
func (t *turn) admit(ctx context.Context, spec tool.Spec, call llm.Call) *tool.Error {
	if ctx.Err() != nil {
		return tool.Errorf(tool.Cancelled, "not run: the turn was stopped")
	}
	if refusal := malformed(spec, call); refusal != nil {
		return refusal
	}
	self := ""
	if t.in.Caller.Via == ViaQQ {
		self = t.in.Caller.Session
	}
	reason := risk(spec, argumentsOf(call), self, t.conv.entries)
	switch {
	case reason == "" || tool.Match(t.opts.AutoApprove, call.Name):
		return nil
	case t.in.Unattended:
		return tool.Errorf(tool.Denied, "not run: it needs the owner's approval and nobody can be asked; the setting agent.auto_approve can allow %s", call.Name)
	}
	question := Approval{Conversation: t.in.Conversation, Tool: call.Name, Args: call.Args, Reason: reason}
	return t.require(ctx, question, func(q Approval) { t.emit(Event{Kind: Asking, Call: call, Approval: q}) })
}

func (t *turn) call(ctx context.Context, spec tool.Spec, call llm.Call) entry {
	e := entry{Role: llm.Tool, CallID: call.ID}
	var result tool.Result
	if call.Name == searchName {
		result, e.Found = t.search(ctx, call)
	} else {
		result = t.catalog.Call(ctx, tool.Call{Name: call.Name, Args: []byte(call.Args), Caller: t.in.Caller})
	}
	var texts []string
	var images []tool.Block
	for _, block := range result.Blocks() {
		if block.Type == "image" {
			images = append(images, block)
		} else {
			texts = append(texts, block.Text)
		}
	}
	e.Text = shorten(strings.Join(texts, "\n"), t.context/3)
	if result.IsError && result.Err == nil {
		e.Text = "The tool failed: " + e.Text
	}
	t.show(&e, images)
	if e.Text == "" {
		e.Text = "[no output]" // some providers refuse an empty result
	}
	e.Origin, e.Fetched = originOf(spec, result), argumentsOf(call).addresses(spec)
	shown := e.Text
	if result.Err != nil {
		shown = result.Err.Message
	}
	t.emit(Event{Kind: Returned, Call: call, Text: shown, Failed: result.IsError})
	return e
}
