package qq

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
	"unicode/utf8"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	maxWait = time.Hour
	// replyWait is how long qq_send stays to report the outcome of a reply, which is sent either way.
	replyWait = 40 * time.Second
)

func (s *service) inboxTools() []tool.Tool {
	spec := func(name string, effect tool.Effect, description string) tool.Spec {
		// The inbox is magpie's own, and a reply to the owner is no act in their name.
		return tool.Spec{Name: name, Description: description, Effect: effect, Reach: tool.Local, Timeout: maxWait + time.Minute}.
			Needs(len(s.bridge.Options().Senders) > 0, "qq.allowed_senders (QQ_ALLOWED_SENDERS)")
	}
	return []tool.Tool{
		declare(spec("qq_attach", tool.Adds, "Go online on QQ: claim the owner's inbox, which one agent holds at a time."), s.attach),
		declare(spec("qq_detach", tool.Adds, "Go offline: free the QQ inbox."), s.detach),
		hearsCancel(declare(spec("qq_wait_inbox", tool.Adds,
			"Wait for the owner's next private QQ messages. Answer with qq_send, then wait again; no messages means only that time ran out."), s.wait)),
		hearsCancel(declare(spec("qq_poll_inbox", tool.Adds, "Like qq_wait_inbox, but returns at once by default."), s.poll)),
		declare(spec("qq_send", tool.Adds, "Reply on QQ to the sender of the last delivered message."), s.reply),
		declare(spec("qq_read_message", tool.Reads, "Read on in an inbox message or its file that was cut."), s.read),
		declare(spec("qq_get_agent_profile", tool.Reads, "Read the persona to follow on QQ (AGENTS.md)."), s.profile),
	}
}

// canceller is an MCP client that can report a cancellation which comes after the result.
type canceller interface {
	OnCancel(cancelled func()) (stop func())
}

type cancellerKey struct{}

func hearsCancel(t tool.Tool) tool.Tool {
	run := t.Run
	t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
		if call.Request != nil {
			ctx = context.WithValue(ctx, cancellerKey{}, call.Request.Client)
		}
		return run(ctx, call)
	}
	return t
}

func (s *service) host(ctx context.Context) inbox.Host {
	caller := tool.CallerFrom(ctx)
	h := inbox.Host{Label: caller.Name + " over " + caller.Via, Session: caller.Session, Lease: s.ClaimLease}
	if caller.Via == "stdio" {
		h.Label, h.Lease = fmt.Sprintf("%s (process %d)", h.Label, os.Getpid()), 0
	}
	if client, ok := ctx.Value(cancellerKey{}).(canceller); ok {
		h.OnCancel = client.OnCancel
	}
	return h
}

type attachOut struct {
	Attached bool `json:"attached"`
	// LeaseSeconds is absent where the claim lasts as long as the process.
	LeaseSeconds int           `json:"lease_seconds,omitzero"`
	Note         string        `json:"note,omitzero"`
	Link         onebot.Status `json:"link"`
	Unhandled    int64         `json:"unhandled"`
}

func (s *service) attach(ctx context.Context, _ struct{}) (out attachOut, err error) {
	h := s.host(ctx)
	if _, err := s.bridge.Desk.Attach(ctx, h); err != nil {
		return out, err
	}
	if out.Attached, out.LeaseSeconds = true, int(h.Lease.Seconds()); h.Lease > 0 {
		out.Note = "the claim lapses lease_seconds after your last wait, poll, send or status call"
	}
	if out.Link, err = s.bridge.Connect(ctx); err != nil {
		return out, err
	}
	s.bridge.CatchUp(ctx)
	summary, err := s.bridge.Inbox.Summary(ctx)
	out.Unhandled = summary.Unhandled
	return out, err
}

type detachOut struct {
	// Detached is false if the caller was not attached.
	Detached bool `json:"detached"`
}

func (s *service) detach(ctx context.Context, _ struct{}) (detachOut, error) {
	s.bridge.Rest()
	had, err := s.bridge.Desk.Detach(ctx, s.host(ctx))
	return detachOut{had}, err
}

type waitIn struct {
	Timeout float64 `json:"timeout" jsonschema:"seconds" default:"50" range:"0,3600"`
}

type pollIn struct {
	Timeout float64 `json:"timeout,omitempty" jsonschema:"seconds" range:"0,3600"`
}

type delivery struct {
	UserID   onebot.ID   `json:"user_id,omitzero"`
	Name     string      `json:"name,omitzero"`
	Messages []delivered `json:"messages"`
	// Link is given when nothing came and the link is to blame.
	Link onebot.Status `json:"link,omitzero"`
	tool.Pictures
}

type delivered struct {
	ID   int64  `json:"id"`
	Time string `json:"time"`
	Text string `json:"text"`
	// Images counts the image blocks, in order, that belong to this message.
	Images      int  `json:"images,omitzero"`
	Redelivered bool `json:"redelivered,omitzero"`
}

func (s *service) poll(ctx context.Context, in pollIn) (delivery, error) {
	return s.wait(ctx, waitIn(in))
}

func (s *service) wait(ctx context.Context, in waitIn) (out delivery, err error) {
	defer s.bridge.Use()()
	if in.Timeout < 1 {
		s.bridge.CatchUp(ctx)
	}
	messages, err := s.bridge.Desk.Wait(ctx, s.host(ctx), time.Duration(in.Timeout*float64(time.Second)))
	if err != nil {
		return out, err
	}
	for _, m := range messages {
		images := m.Images()
		out.UserID, out.Name, out.Images = m.Sender, m.Name, append(out.Images, images...)
		out.Messages = append(out.Messages, delivered{m.ID, s.when(m.Time), m.Brief(), len(images), m.Redelivered})
	}
	if len(messages) > 0 {
		return out, nil
	}
	if out.Link, err = s.bridge.Status(ctx); out.Link.State == onebot.Online {
		out.Link = onebot.Status{}
	}
	return out, err
}

type replyIn struct {
	Message string `json:"message" alias:"text"`
	ReplyTo int64  `json:"reply_to,omitempty" jsonschema:"id of an inbox message, to answer its sender instead"`
}

func (s *service) reply(ctx context.Context, in replyIn) (sent, error) {
	if count := utf8.RuneCountInString(in.Message); count > inbox.MaxText {
		return sent{}, tool.Errorf(tool.TooLarge, "the message has %d characters and the limit is %d; shorten it, or use qq_send_file", count, inbox.MaxText)
	}
	defer s.bridge.Use()()
	h := s.host(ctx)
	to, err := s.addressee(ctx, h, in.ReplyTo)
	if err != nil {
		return sent{}, err
	}
	key, err := s.bridge.Outbox.Reply(ctx, "", to, in.Message)
	if err != nil {
		return sent{}, err
	}
	// From here on the reply is safe, and an error would only have it sent again.
	_ = s.bridge.Desk.Handled(context.WithoutCancel(ctx), h) // or the next call does it
	chat := onebot.PrivateChat(to.Sender)
	queued := sent{Status: "queued", Chat: chat.String(), Note: "it will be sent as soon as it can be; do not send it again"}
	if queued.Link, _ = s.bridge.Connect(ctx); queued.Link.State != onebot.Online {
		return queued, nil
	}
	ctx, cancel := context.WithTimeout(ctx, replyWait)
	defer cancel()
	if outcome, failed := s.bridge.Outbox.Await(ctx, key); failed == nil && outcome.Pending == 0 {
		return report(chat, outcome)
	}
	return queued, nil
}

func (s *service) addressee(ctx context.Context, h inbox.Host, replyTo int64) (inbox.Message, error) {
	if replyTo != 0 {
		return s.bridge.Inbox.Message(ctx, replyTo)
	}
	return s.bridge.Desk.LastDelivered(ctx, h)
}

type readIn struct {
	ID     int64 `json:"id"`
	Offset int   `json:"offset,omitempty" range:"0,1e9"`
}

type readOut struct {
	Text       string `json:"text"`
	NextOffset int    `json:"next_offset,omitzero"`
	tool.Pictures
}

func (s *service) read(ctx context.Context, in readIn) (out readOut, err error) {
	m, err := s.bridge.Inbox.Message(ctx, in.ID)
	content := m.Content()
	skipped, _ := text.Cut(content, in.Offset)
	var more bool
	if out.Text, more = text.Cut(content[len(skipped):], 2*inbox.MaxContent); more {
		out.NextOffset = in.Offset + 2*inbox.MaxContent
	}
	if in.Offset == 0 {
		out.Images = m.Images()
	}
	return out, err
}

type profileOut struct {
	Profile string `json:"profile"`
	Note    string `json:"note,omitzero"`
}

func (s *service) profile(context.Context, struct{}) (profileOut, error) {
	profile, err := s.Persona()
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		return profileOut{Note: "there is no persona yet, so be a brief and helpful assistant; the owner can write one in " + missing.Path}, nil
	}
	if err != nil {
		return profileOut{}, tool.Errorf(tool.Unreadable, "cannot read the persona (%w); the owner can fix the file, or name another in AGENTS_MD", err)
	}
	return profileOut{Profile: profile}, nil
}
