// Package agent is the assistant: a model that calls the catalog's tools until it can answer.
//
// What the owner says is committed before the model is asked, and a call that changes anything
// is committed before it runs. So a turn that is cut short loses no message, and whoever takes
// the conversation over knows what may already have been done.
package agent

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/llm"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Catalog is where the tools are.
type Catalog interface {
	All() []tool.Tool
	List(tool.Caller) []tool.Tool
	Call(context.Context, tool.Call) tool.Result
}

// Options are the assistant's settings. A zero limit takes its default.
type Options struct {
	// Persona returns the owner's instructions, and is asked at every turn. It may be nil.
	Persona func() (string, error)
	Zone    *time.Location
	// Vision is set for a model that takes images.
	Vision bool
	// ContextTokens is the size of the model's context window.
	ContextTokens int
	// MaxSteps and MaxTokens limit one turn: requests to the model, and their tokens together.
	MaxSteps, MaxTokens int
	// MaxTools is the most tools that are sent at once. With more, the model searches for them.
	MaxTools int
	// Memories is the most that are recalled for a message. Zero recalls none.
	Memories int
	// AutoApprove holds patterns for the tools that run without asking.
	AutoApprove     []string
	ApprovalTimeout time.Duration
	// AfterTurn, if set, is told of each answer. It must not block.
	AfterTurn func(caller tool.Caller, said, answer string)
}

// Agent holds any number of conversations, each a turn at a time.
type Agent struct {
	*Approvals
	model   *llm.Client
	catalog Catalog
	store   *store.Store
	opts    Options
	ranker  toolRanker
	trial   atomic.Pointer[Trial]

	mu   sync.Mutex // guards open, and users in each of its values
	open map[string]*conversation
}

// New returns an agent that keeps its conversations in st.
func New(model *llm.Client, catalog Catalog, st *store.Store, opts Options) *Agent {
	opts.Zone = cmp.Or(opts.Zone, time.Local)
	opts.ContextTokens = cmp.Or(opts.ContextTokens, 64_000)
	opts.MaxSteps = cmp.Or(opts.MaxSteps, 20)
	opts.MaxTokens = cmp.Or(opts.MaxTokens, 1_000_000)
	opts.MaxTools = cmp.Or(opts.MaxTools, 64)
	return &Agent{
		Approvals: NewApprovals(st, opts.ApprovalTimeout),
		model:     model, catalog: catalog, store: st, opts: opts, open: map[string]*conversation{},
	}
}

// Input is one message to the assistant.
type Input struct {
	// Conversation names the conversation, such as "terminal" or "qq:123".
	Conversation string
	// ID, if set, tells a message that is delivered again from a new one. It then gets the answer
	// that it got before, or goes on where it stopped if that can repeat no action.
	ID     string
	Caller tool.Caller
	// Text is the owner's own words.
	Text string
	// Attached is text from elsewhere, such as a quoted message or a resource.
	Attached string
	Images   []tool.Block
	// Unattended is set when nobody could answer a question, so that the answer is no at once.
	Unattended bool
	// On, if set, follows the turn. It is never called concurrently.
	On func(Event)
}

// EventKind says what has happened in a turn.
type EventKind string

// The kinds of [Event], with the fields that each sets.
const (
	Said     EventKind = "text"     // Text: more of what the model says
	Calling  EventKind = "call"     // Call
	Asking   EventKind = "approval" // Call and Approval: show it, then call [Approvals.Decide]
	Returned EventKind = "result"   // Call, Text and Failed
)

// Event is progress in a turn.
type Event struct {
	Kind     EventKind
	Text     string
	Call     llm.Call
	Failed   bool
	Approval Approval
}

// Turn gives the assistant a message and returns its answer. Cancel ctx to stop it.
// Whatever goes wrong with the model comes back as a [tool.Error] that is fit to show.
func (a *Agent) Turn(ctx context.Context, in Input) (string, error) {
	conv, release, err := a.acquire(ctx, in.Conversation)
	if err != nil {
		return "", err
	}
	defer release()
	t := &turn{Agent: a, in: in, conv: conv, context: a.opts.ContextTokens}
	return t.run(ctx)
}

// Trial is how a request to the model went.
type Trial struct {
	At      time.Time
	Failure error
}

// LastTrial returns the newest request of any conversation, or nil.
func (a *Agent) LastTrial() *Trial { return a.trial.Load() }

// NoteTrial records how a request to the model has just gone.
func (a *Agent) NoteTrial(failure error) { a.trial.Store(&Trial{time.Now(), failure}) }

// Reset starts the conversation afresh, and deletes what was said in it.
func (a *Agent) Reset(ctx context.Context, conversation string) error {
	return a.store.ResetConversation(ctx, conversation)
}

// History returns the recent messages of a conversation, oldest first.
func (a *Agent) History(ctx context.Context, name string) ([]llm.Message, error) {
	conv := &conversation{name: name, store: a.store}
	if err := conv.load(ctx, a.opts.ContextTokens); err != nil {
		return nil, err
	}
	var messages []llm.Message
	for _, e := range conv.entries {
		if e.Text != unfinished {
			messages = append(messages, e.Message)
		}
	}
	return messages, nil
}

// maxOpen bounds the idle conversations that stay in memory.
const maxOpen = 256

// acquire waits until the conversation is free in this process, and brings it up to date.
func (a *Agent) acquire(ctx context.Context, name string) (*conversation, func(), error) {
	a.mu.Lock()
	conv := a.open[name]
	if conv == nil {
		conv = &conversation{name: name, store: a.store, busy: make(chan struct{}, 1)}
		a.open[name] = conv
	}
	conv.users++
	a.mu.Unlock()
	leave := func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if conv.users--; conv.users == 0 && len(a.open) > maxOpen {
			delete(a.open, name)
		}
	}
	select {
	case conv.busy <- struct{}{}:
	case <-ctx.Done():
		leave()
		return nil, nil, ctx.Err()
	}
	release := func() {
		<-conv.busy
		leave()
	}
	if err := conv.load(ctx, a.opts.ContextTokens); err != nil {
		release()
		return nil, nil, err
	}
	return conv, release, nil
}
