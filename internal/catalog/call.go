package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"golang.org/x/time/rate"

	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// DefaultTimeout is the deadline of a tool that declares none.
	DefaultTimeout = 2 * time.Minute
	// MaxResultBytes caps the content of any one result.
	MaxResultBytes = 64 << 20

	maxAuditedName      = 128
	maxAuditedArguments = 2000
	// upstreamFailure is the audited outcome of a result in which an upstream set isError.
	upstreamFailure = "UPSTREAM_ERROR"
)

// Call authorizes and runs one call, and records it. Every failure comes back as a result.
func (c *Catalog) Call(ctx context.Context, call tool.Call) tool.Result {
	record := store.AuditedCall{
		At: time.Now(), Caller: call.Caller.Name, Via: call.Caller.Via, Speaker: call.Caller.Speaker, Outcome: store.Succeeded,
	}
	record.Tool, _ = text.CutBytes(call.Name, maxAuditedName)
	result, err := c.run(ctx, call)
	if err != nil {
		shown, ok := errors.AsType[*tool.Error](err)
		if !ok {
			record.Note = "call " + rand.Text()[:10]
			c.opts.Log.Error("a tool failed", "tool", call.Name, "id", record.Note, "error", err)
			shown = tool.Errorf(tool.Internal, "%s failed unexpectedly; the owner can find %s in magpie's log", call.Name, record.Note)
		}
		result = tool.Failure(c.redacted(shown))
	}
	if result.Err != nil {
		record.Outcome = string(result.Err.Code)
	} else if result.IsError {
		record.Outcome = upstreamFailure
	}
	if c.opts.Audit != nil {
		if c.opts.AuditArguments != nil && c.opts.AuditArguments() {
			args, _ := text.CutBytes(c.opts.Redact(string(call.Args)), maxAuditedArguments)
			record.Note = strings.TrimSpace(record.Note + " " + args)
		}
		record.Micros = time.Since(record.At).Microseconds()
		c.opts.Audit(record)
	}
	return result
}

func (c *Catalog) run(ctx context.Context, call tool.Call) (result tool.Result, err error) {
	t, err := c.authorize(call.Caller, call.Name)
	if err != nil {
		return result, err
	}
	timeout := cmp.Or(t.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	result, err = t.Run(ctx, call)
	switch interrupted := err != nil && tool.CodeOf(err) == tool.Internal; {
	case interrupted && errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = tool.Errorf(tool.Timeout, "%s did not finish within %s; ask for less at a time, or try again", t.Name, timeout)
	case interrupted && ctx.Err() != nil:
		err = tool.Errorf(tool.Cancelled, "the call to %s was cancelled", t.Name)
	case err == nil && result.Size() > MaxResultBytes:
		err = tool.Errorf(tool.TooLarge, "%s ran, but its result is larger than the limit of %d MiB; ask for less at a time", t.Name, MaxResultBytes>>20)
	}
	return result, err
}

func (c *Catalog) authorize(caller tool.Caller, name string) (*tool.Tool, error) {
	// The rate comes first, so that refused calls cannot be made without limit either.
	if err := c.pace(caller); err != nil {
		return nil, err
	}
	t := c.current.Load().byName[name]
	switch {
	case !caller.MayUse(name):
		return nil, tool.Errorf(tool.Denied, "%.80q is not among the tools of %q; the owner can add it to server.tokens.%s.tools", name, caller.Name, caller.Name)
	case t == nil:
		return nil, tool.Errorf(tool.NotFound, "there is no tool %.80q%s", name, c.suggestion(caller, name))
	case t.Off != "":
		return nil, tool.Errorf(tool.Disabled, "%s is switched off; the owner can set %s in magpie's config", name, t.Off)
	}
	return t, nil
}

func (c *Catalog) suggestion(caller tool.Caller, name string) string {
	name, _ = text.CutBytes(name, maxAuditedName)
	advice, best := "; list the tools to see their names", len(name)/2
	for _, t := range c.List(caller) {
		if distance := levenshtein.ComputeDistance(name, t.Name); distance < best {
			advice, best = "; did you mean "+t.Name+"?", distance
		}
	}
	return advice
}

// pace lets a caller spend a minute's calls at once, and then at its rate.
func (c *Catalog) pace(caller tool.Caller) error {
	if caller.Rate == 0 {
		return nil
	}
	limit := rate.Limit(caller.Rate / 60)
	kept, ok := c.limiters.Load(caller.Name)
	if !ok || kept.(*rate.Limiter).Limit() != limit {
		if ok {
			c.limiters.CompareAndDelete(caller.Name, kept)
		}
		kept, _ = c.limiters.LoadOrStore(caller.Name, rate.NewLimiter(limit, max(1, int(caller.Rate))))
	}
	limiter := kept.(*rate.Limiter)
	if limiter.Allow() {
		return nil
	}
	wait := math.Ceil((1 - limiter.Tokens()) / float64(limit))
	return tool.Errorf(tool.RateLimited, "%q may make %g calls a minute; try again in %g s", caller.Name, caller.Rate, wait)
}

func (c *Catalog) redacted(err *tool.Error) *tool.Error {
	clean := *err
	clean.Message = c.opts.Redact(err.Message)
	if detail, failed := tool.Marshal(err.Detail); failed != nil {
		clean.Detail = nil
	} else if redacted := c.opts.Redact(string(detail)); redacted != string(detail) {
		if clean.Detail = redacted; jsontext.Value(redacted).IsValid() {
			clean.Detail = jsontext.Value(redacted)
		}
	}
	return &clean
}
