package wake

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	"magpie/internal/agent"
	"magpie/internal/child"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// ACPOptions says which agent to spawn.
type ACPOptions struct {
	Command child.Command
	// Magpie is how the agent can start magpie as an MCP server, if it can.
	Magpie child.Command
	// Persona returns what goes before the first message of a session.
	Persona func() (string, error)
	// Timeout limits one answer.
	Timeout time.Duration
	// AutoApprove holds patterns for the names of calls that are allowed without asking.
	AutoApprove func() []string
	Log         *slog.Logger
}

// ACP is an agent that speaks the Agent Client Protocol. One process, started when it is first
// needed and again if it ends, holds a session for each conversation.
type ACP struct {
	opts      ACPOptions
	store     *store.Store
	approvals *agent.Approvals

	starting sync.Mutex // guards process
	process  *acpProcess
}

// NewACP returns the agent, without starting it. Call [ACP.Close] when done.
func NewACP(st *store.Store, approvals *agent.Approvals, opts ACPOptions) *ACP {
	return &ACP{opts: opts, store: st, approvals: approvals}
}

// Close ends the agent's process.
func (a *ACP) Close() {
	a.starting.Lock()
	defer a.starting.Unlock()
	if a.process != nil {
		a.process.Stop()
		a.process = nil
	}
}

func sessionKey(conversation string) string { return "agent.session." + conversation }

// Reset implements [Handler].
func (a *ACP) Reset(ctx context.Context, sender onebot.ID) error {
	return a.store.SetSetting(ctx, sessionKey(conversationOf(sender)), "")
}

// Stop implements [Handler].
func (*ACP) Stop(context.Context) error { return nil }

// Answer implements [Handler].
func (a *ACP) Answer(ctx context.Context, m inbox.Message) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, a.opts.Timeout)
	defer cancel()
	persona, err := a.opts.Persona()
	if err != nil {
		return "", notTaken{err}
	}
	p, err := a.running(ctx)
	if err != nil {
		return "", notTaken{err}
	}
	turn := &acpTurn{ctx: ctx, conversation: conversationOf(m.Sender), calls: map[acp.ToolCallId]acpCall{}}
	id, fresh, err := a.session(ctx, p, turn.conversation)
	if err != nil {
		return "", notTaken{p.explain(err)}
	}
	text := agent.Enclose("attached", attached(m)) + m.Text
	if fresh {
		text = strings.TrimSpace(persona+"\n\nYour owner writes to you from QQ. What you say is sent back as plain text.") + "\n\n" + text
	}
	blocks := []acp.ContentBlock{acp.TextBlock(text)}
	for _, image := range m.Images() {
		if p.can.PromptCapabilities.Image {
			blocks = append(blocks, acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MIMEType))
		}
	}
	p.turns.Store(id, turn)
	defer p.turns.Delete(id)
	var done acp.PromptResponse
	err = handOver(ctx, a.store, m, func() (err error) {
		done, err = p.conn.Prompt(ctx, acp.PromptRequest{SessionId: id, Prompt: blocks})
		return err
	})
	switch answer := turn.answer(); {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", tool.Errorf(tool.Timeout, "the agent had not finished after %v and was stopped; ask it to carry on, or raise agent.acp.timeout", a.opts.Timeout)
	case err != nil && ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return "", p.explain(err)
	case done.StopReason != acp.StopReasonEndTurn || answer == "":
		return strings.TrimSpace(answer + "\n[the agent stopped: " + string(done.StopReason) + "]"), nil
	default:
		return answer, nil
	}
}

// session returns the conversation's session: the open one, the kept one, or a new one.
func (a *ACP) session(ctx context.Context, p *acpProcess, conversation string) (id acp.SessionId, fresh bool, err error) {
	kept, _, err := a.store.Setting(ctx, sessionKey(conversation))
	if err != nil {
		return "", false, err
	}
	id = acp.SessionId(kept)
	if open, _ := p.sessions.Load(conversation); open == id {
		return id, false, nil
	}
	dir := a.opts.Command.Dir
	reopen := func(servers []acp.McpServer) (err error) {
		if p.can.SessionCapabilities.Resume != nil {
			_, err = p.conn.ResumeSession(ctx, acp.ResumeSessionRequest{SessionId: id, Cwd: dir, McpServers: servers})
		} else {
			_, err = p.conn.LoadSession(ctx, acp.LoadSessionRequest{SessionId: id, Cwd: dir, McpServers: servers})
		}
		return err
	}
	create := func(servers []acp.McpServer) error {
		created, err := p.conn.NewSession(ctx, acp.NewSessionRequest{Cwd: dir, McpServers: servers})
		id = created.SessionId
		return err
	}
	if fresh = id == "" || !p.can.LoadSession && p.can.SessionCapabilities.Resume == nil || a.offering(reopen) != nil; fresh {
		if err := a.offering(create); err != nil {
			return "", false, err
		}
		if err := a.store.SetSetting(ctx, sessionKey(conversation), string(id)); err != nil {
			return "", false, err
		}
	}
	p.sessions.Store(conversation, id)
	return id, fresh, nil
}

// offering opens a session with magpie as an MCP server or, since DSH 0.1.1 refuses any, without.
func (a *ACP) offering(open func([]acp.McpServer) error) error {
	server := acp.McpServerStdio{Name: "magpie", Command: a.opts.Magpie.Name, Args: a.opts.Magpie.Args, Env: []acp.EnvVariable{}}
	if server.Command != "" && open([]acp.McpServer{{Stdio: &server}}) == nil {
		return nil
	}
	return open([]acp.McpServer{})
}

func (a *ACP) running(ctx context.Context) (*acpProcess, error) {
	a.starting.Lock()
	defer a.starting.Unlock()
	if p := a.process; p != nil {
		select {
		case <-p.conn.Done():
			p.Stop()
			a.process = nil
		default:
			return p, nil
		}
	}
	command := a.opts.Command
	command.OnStderr = func(line string) { a.opts.Log.Debug("ACP agent", "stderr", line) }
	if err := os.MkdirAll(command.Dir, 0o700); err != nil {
		return nil, tool.Errorf(tool.Unavailable, "cannot make the agent's folder: %w; check agent.acp.cwd", err)
	}
	process, err := child.Start(command)
	if err != nil {
		return nil, tool.Errorf(tool.Unavailable, "cannot start the agent: %w; check agent.acp.command", err)
	}
	p := &acpProcess{Process: process, agent: a}
	p.conn = acp.NewClientSideConnection(p, process.Stdin, process.Stdout)
	p.conn.SetLogger(a.opts.Log)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute) // npx may have to download it
	defer cancel()
	hello, err := p.conn.Initialize(ctx, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	if err != nil {
		p.Stop()
		return nil, p.explain(err)
	}
	p.can, a.process = hello.AgentCapabilities, p
	return p, nil
}

// acpProcess is one run of the agent, and the client that it talks to.
type acpProcess struct {
	unoffered
	*child.Process
	agent    *ACP
	conn     *acp.ClientSideConnection
	can      acp.AgentCapabilities
	sessions sync.Map // conversation to acp.SessionId
	turns    sync.Map // acp.SessionId to *acpTurn
}

// explain words a failure for a chat. The agent's standard error may hold its secrets, and so
// goes only to the log.
func (p *acpProcess) explain(err error) error {
	if tool.CodeOf(err) != tool.Internal {
		return err
	}
	p.agent.opts.Log.Warn("the ACP agent failed", "error", err, "stderr", strings.Join(p.Stderr(), "\n"))
	select {
	case <-p.conn.Done():
		return tool.Errorf(tool.Unavailable, "the agent ended before it answered; magpie's log has its last words, and the next message starts it again")
	default:
	}
	if refusal, ok := errors.AsType[*acp.RequestError](err); ok {
		return tool.Errorf(tool.Unavailable, "the agent failed: %.200s; see magpie's log", refusal.Message)
	}
	return tool.Errorf(tool.Unavailable, "the agent failed: %w", err)
}

func (p *acpProcess) turn(id acp.SessionId) *acpTurn {
	found, _ := p.turns.Load(id)
	turn, _ := found.(*acpTurn)
	return turn
}

// SessionUpdate ignores what comes outside a turn, such as the replay of a loaded session.
func (p *acpProcess) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	if turn := p.turn(n.SessionId); turn != nil {
		turn.update(n.Update)
	}
	return nil
}

// RequestPermission asks the owner. Their yes is for this one call, never for always.
func (p *acpProcess) RequestPermission(ctx context.Context, req acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	outcome := acp.NewRequestPermissionOutcomeCancelled()
	if turn := p.turn(req.SessionId); turn != nil {
		kind := acp.PermissionOptionKindRejectOnce
		if turn.allows(ctx, p.agent, req.ToolCall) {
			kind = acp.PermissionOptionKindAllowOnce
		}
		if i := slices.IndexFunc(req.Options, func(o acp.PermissionOption) bool { return o.Kind == kind }); i >= 0 && turn.ctx.Err() == nil {
			outcome = acp.NewRequestPermissionOutcomeSelected(req.Options[i].OptionId)
		}
	}
	return acp.RequestPermissionResponse{Outcome: outcome}, nil
}
