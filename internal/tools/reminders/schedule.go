package reminders

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"magpie/internal/store"
	"magpie/internal/tool"
)

const (
	leaseName = "reminders"
	// lateAfter is the delay from which a reminder says when it was due.
	lateAfter = time.Minute
	// lookEvery bounds each wait, since timers stand still while a laptop sleeps.
	lookEvery = 15 * time.Second
)

// Schedule sends the reminders as they fall due.
type Schedule struct {
	Store *store.Store
	Zone  func() *time.Location
	// Online reports whether a message would leave now. Until then reminders wait here, where
	// repeats merge and lateness is known, and not in the outbox.
	Online func(context.Context) bool
	// Tell queues a message, unless it has queued one with that key before.
	Tell func(ctx context.Context, key string, owner int64, text string) error
	Log  *slog.Logger
}

// Run sends reminders whenever this process holds the schedule's lease, until ctx ends.
func (s Schedule) Run(ctx context.Context) {
	s.Store.Hold(ctx, leaseName, func(ctx context.Context, _ store.Lease) {
		added, unsubscribe := s.Store.Subscribe(store.RemindersTopic)
		defer unsubscribe()
		for ctx.Err() == nil {
			wait, err := s.sendFirst(ctx)
			if err != nil && ctx.Err() == nil {
				s.Log.Warn("reminders are held up", "error", err)
				wait = 5 * time.Second
			}
			select {
			case <-added:
			case <-time.After(min(wait, lookEvery)):
			case <-ctx.Done():
			}
		}
	})
}

// sendFirst sends the soonest reminder if it is due, and says how long to wait for the next.
func (s Schedule) sendFirst(ctx context.Context) (time.Duration, error) {
	first, err := s.Store.Reminders(ctx, 0, 1)
	if len(first) == 0 {
		return lookEvery, err
	}
	r, now := first[0], time.Now().In(s.Zone())
	if r.Due.After(now) {
		return r.Due.Sub(now), nil
	}
	if !s.Online(ctx) {
		return time.Second, nil
	}
	text := "⏰ " + r.Message
	if now.Sub(r.Due) >= lateAfter {
		text += fmt.Sprintf("\n（迟到的提醒 / late: 原定 %s）", r.Due.In(now.Location()).Format("2006-01-02 15:04"))
	}
	// The key makes it safe to be stopped between queueing and moving on.
	err = s.Tell(ctx, fmt.Sprintf("reminder:%d:%d", r.ID, r.Due.UnixMilli()), r.Recipient, text)
	if tool.CodeOf(err) == tool.Denied {
		s.Log.Warn("a reminder is skipped", "id", r.ID, "error", err)
	} else if err != nil {
		return 0, err
	}
	if due, err := next(r.Repeat, r.Due, now, false); r.Repeat != "" && err == nil {
		return 0, s.Store.PostponeReminder(ctx, r, due)
	}
	_, _, err = s.Store.DeleteReminder(ctx, r.ID)
	return 0, err
}
