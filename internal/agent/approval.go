package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"
	"unicode"

	"magpie/internal/store"
	"magpie/internal/tool"
)

// Reason is why the owner is asked. It completes the sentence "This call ...".
type Reason string

// The reasons for asking.
const (
	Destroys   Reason = "deletes or overwrites something"
	Outward    Reason = "acts in your name"
	Upstream   Reason = "goes to a tool that is not marked read-only"
	Publishes  Reason = "writes to the public memory, which others can read"
	UnknownURL Reason = "sends a request that neither you nor a result spelled out, and could carry private data away"
	Requested  Reason = "needs your permission, says the agent"
)

// Approval is a question to the owner: may this call run?
type Approval struct {
	ID           string    `json:"id"`
	Conversation string    `json:"conversation"`
	Tool         string    `json:"tool"`
	Args         string    `json:"args"`
	Reason       Reason    `json:"reason"`
	Expires      time.Time `json:"expires"`
}

// Call is the whole call on one line, with nothing in it that could hide or disguise a part.
func (a Approval) Call() string { return Visible(a.Tool + " " + a.Args) }

// Visible spells out line breaks, escape codes and invisible characters.
func Visible(s string) string {
	var shown strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) && !unicode.Is(unicode.Variation_Selector, r) {
			shown.WriteRune(r)
		} else {
			quoted := fmt.Sprintf("%+q", r)
			shown.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return shown.String()
}

// ParseAnswer reads what the owner typed in reply to a question. Only a bare yes or no counts.
func ParseAnswer(typed string) (allow, ok bool) {
	switch strings.ToLower(strings.Trim(typed, " \t\r\n　/.!。！")) {
	case "y", "ｙ", "yes", "同意", "允许", "批准", "确认", "是":
		return true, true
	case "n", "ｎ", "no", "拒绝", "不同意", "取消", "否", "不", "不要", "不行":
		return false, true
	}
	return false, false
}

// Approvals keeps open questions in the store, so that any process can take the answer.
// No tool leads here: text from a page, a mail or a result has no way to approve.
type Approvals struct {
	store   *store.Store
	timeout time.Duration
}

// NewApprovals returns approvals that wait for timeout, or five minutes if that is zero.
func NewApprovals(st *store.Store, timeout time.Duration) *Approvals {
	return &Approvals{st, cmp.Or(timeout, 5*time.Minute)}
}

// Ask records the question, has show put it to the owner, and waits for [Approvals.Decide].
// With a nil show, that is left to whoever watches [Approvals.Pending].
// No answer in time is an error, and means no.
func (a *Approvals) Ask(ctx context.Context, q Approval, show func(Approval)) (bool, error) {
	q.ID, q.Expires = rand.Text(), time.Now().Add(a.timeout)
	body, err := tool.Marshal(q)
	if err == nil {
		err = a.store.AddApproval(ctx, q.ID, string(body), q.Expires)
	}
	if err != nil {
		return false, tool.Errorf(tool.Unavailable, "the owner could not be asked: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = a.store.DeleteApproval(ctx, q.ID) // otherwise it expires
	}()
	if show != nil {
		show(q)
	}
	return a.Await(ctx, q)
}

// Await waits for the answer to an open question, as [Approvals.Ask] does.
func (a *Approvals) Await(ctx context.Context, q Approval) (bool, error) {
	hints, unsubscribe := a.store.Subscribe(store.ApprovalsTopic)
	defer unsubscribe()
	for {
		// A failed read is tried again: the database may be back before the question expires.
		if allow, answered, _ := a.store.ApprovalAnswer(ctx, q.ID); answered {
			return allow, nil
		}
		left := time.Until(q.Expires)
		if left <= 0 {
			return false, tool.Errorf(tool.Timeout, "the owner did not answer within %v", a.timeout)
		}
		select {
		case <-hints:
		case <-time.After(min(left, time.Second)):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// require is [Approvals.Ask] that gives what to tell the model, unless the answer is yes.
func (a *Approvals) require(ctx context.Context, q Approval, show func(Approval)) *tool.Error {
	switch allowed, err := a.Ask(ctx, q, show); {
	case ctx.Err() != nil:
		return tool.Errorf(tool.Cancelled, "not run: it was stopped before the owner answered")
	case err != nil:
		return tool.Errorf(tool.Denied, "not run: %w", err)
	case !allowed:
		return tool.Errorf(tool.Denied, "not run: the owner declined")
	}
	return nil
}

// Decide answers a question. The first answer stands.
func (a *Approvals) Decide(ctx context.Context, id string, allow bool) error {
	open, err := a.store.AnswerApproval(ctx, id, allow)
	if err != nil {
		return fmt.Errorf("answer approval: %w", err)
	}
	if !open {
		return tool.Errorf(tool.NotFound, "that question has expired or was already answered")
	}
	return nil
}

// Pending lists the open questions of all conversations, oldest first.
func (a *Approvals) Pending(ctx context.Context) ([]Approval, error) {
	bodies, err := a.store.OpenApprovals(ctx)
	if err != nil {
		return nil, fmt.Errorf("list approvals: %w", err)
	}
	open := make([]Approval, len(bodies))
	for i, body := range bodies {
		if err := tool.Unmarshal([]byte(body), &open[i]); err != nil {
			return nil, err
		}
	}
	return open, nil
}
