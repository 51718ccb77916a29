// Package reminders sends the owner a QQ message at a set time, once or on a schedule.
// Each time that a reminder falls due it is sent once, however processes stop or overlap.
package reminders

import (
	"context"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"magpie/internal/store"
	"magpie/internal/tool"
)

const (
	maxReminders    = 10_000
	maxMessageChars = 1400 // one QQ message, with its heading
	pageSize        = 50
)

// Options are the settings of the tools.
type Options struct {
	// Owners are the owner's QQ numbers. A reminder goes to the one that asked, or else the first.
	Owners []int64
	Zone   *time.Location
}

// Service is the reminder_* tools.
type Service struct {
	store *store.Store
	opts  Options
}

// New returns the tools.
func New(st *store.Store, opts Options) *Service { return &Service{st, opts} }

// Tools returns the tools.
func (s *Service) Tools() []tool.Tool {
	spec := func(name string, effect tool.Effect, description string) tool.Spec {
		return tool.Spec{Name: name, Description: description, Effect: effect, Reach: tool.Local}.
			Needs(len(s.opts.Owners) > 0, "qq.allowed_senders")
	}
	return []tool.Tool{
		tool.New(spec("reminder_set", tool.Adds, "Send the owner a QQ message later, once or repeatedly."), s.set),
		tool.New(spec("reminder_list", tool.Reads, "List reminders, the soonest first."), s.list),
		tool.New(spec("reminder_cancel", tool.Destroys, "Cancel a reminder."), s.cancel),
	}
}

// recipient also keeps out the other people for whom a front end calls with the owner's token.
func (s *Service) recipient(ctx context.Context) (int64, error) {
	c := tool.CallerFrom(ctx)
	for _, owner := range s.opts.Owners {
		if number := strconv.FormatInt(owner, 10); c.Speaker == "user:qq:"+number || c.Speaker == "" && c.Session == number {
			return owner, nil
		}
	}
	if c.Speaker != "" {
		return 0, tool.Errorf(tool.Denied, "reminders are only for the owner, in a private chat")
	}
	return s.opts.Owners[0], nil
}

type reminder struct {
	ID      int64  `json:"id"`
	Message string `json:"message"`
	Next    string `json:"next"`
	Repeat  string `json:"repeat,omitzero"`
	Note    string `json:"note,omitzero"`
}

func (s *Service) show(r store.Reminder) reminder {
	return reminder{ID: r.ID, Message: r.Message, Next: r.Due.In(s.opts.Zone).Format("2006-01-02T15:04:05-07:00 Monday"), Repeat: r.Repeat}
}

type setIn struct {
	Message   string  `json:"message"`
	At        string  `json:"at,omitempty" jsonschema:"local ISO time, or HH:MM"`
	InMinutes float64 `json:"in_minutes,omitempty"`
	Repeat    string  `json:"repeat,omitempty" jsonschema:"daily, weekdays, weekly, monthly, yearly, 'every 90m' or cron"`
}

func (s *Service) set(ctx context.Context, in setIn) (out reminder, err error) {
	r := store.Reminder{Message: strings.TrimSpace(in.Message)}
	if r.Message == "" || utf8.RuneCountInString(r.Message) > maxMessageChars {
		return out, tool.Errorf(tool.Invalid, "message must have 1 to %d characters", maxMessageChars)
	}
	if r.Recipient, err = s.recipient(ctx); err != nil {
		return out, err
	}
	if r.Due, r.Repeat, err = plan(in, time.Now().In(s.opts.Zone)); err != nil {
		return out, err
	}
	if r.ID, err = s.store.AddReminder(ctx, r, maxReminders); err != nil {
		return out, err
	}
	if r.ID == 0 {
		return out, tool.Errorf(tool.TooLarge, "there are already %d reminders; cancel some with reminder_cancel", maxReminders)
	}
	out = s.show(r)
	if _, kept, err := s.store.Holder(ctx, leaseName); !kept && err == nil {
		out.Note = "it is sent only while magpie is online on QQ, which it is not now; start magpie serve"
	}
	return out, nil
}

type listIn struct {
	Offset int `json:"offset,omitempty" range:"0,1e6"`
}

type listOut struct {
	Reminders  []reminder `json:"reminders"`
	NextOffset int        `json:"next_offset,omitzero"`
}

func (s *Service) list(ctx context.Context, in listIn) (out listOut, err error) {
	if _, err := s.recipient(ctx); err != nil {
		return out, err
	}
	page, err := s.store.Reminders(ctx, in.Offset, pageSize+1)
	if len(page) > pageSize {
		page, out.NextOffset = page[:pageSize], in.Offset+pageSize
	}
	for _, r := range page {
		out.Reminders = append(out.Reminders, s.show(r))
	}
	return out, err
}

type cancelIn struct {
	ID int64 `json:"id"`
}

type cancelOut struct {
	Cancelled reminder `json:"cancelled"`
}

func (s *Service) cancel(ctx context.Context, in cancelIn) (cancelOut, error) {
	if _, err := s.recipient(ctx); err != nil {
		return cancelOut{}, err
	}
	r, found, err := s.store.DeleteReminder(ctx, in.ID)
	if err == nil && !found {
		err = tool.Errorf(tool.NotFound, "there is no reminder %d; reminder_list shows the ids", in.ID)
	}
	return cancelOut{s.show(r)}, err
}
