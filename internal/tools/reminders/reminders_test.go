package reminders

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"magpie/internal/store"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
	"magpie/internal/zone"
)

func TestPlan(t *testing.T) {
	shanghai, _ := zone.Parse("Asia/Shanghai")
	now := time.Date(2027, 1, 2, 16, 0, 0, 0, shanghai) // a Saturday
	for _, c := range []struct {
		in   setIn
		want string // the first times, or part of the error
	}{
		{setIn{At: "17:30"}, "01-02 17:30"},
		{setIn{At: "９：００"}, "01-03 09:00"},
		{setIn{At: "2027-01-05T01:00:00Z", Repeat: "none"}, "01-05 09:00"},
		{setIn{InMinutes: 90}, "01-02 17:30"},
		{setIn{At: "8:00", Repeat: "Daily"}, "01-03 08:00, 01-04 08:00"},
		{setIn{At: "2027-01-02 08:00", Repeat: "daily"}, "01-03 08:00, 01-04 08:00"},
		{setIn{At: "8:00", Repeat: "weekdays"}, "01-04 08:00, 01-05 08:00"},
		{setIn{At: "2027-01-13 08:00", Repeat: "weekly"}, "01-13 08:00, 01-20 08:00"},
		{setIn{At: "2027-01-31 08:00", Repeat: "monthly"}, "01-31 08:00, 02-28 08:00"},
		{setIn{At: "2027-01-30 08:00", Repeat: "monthly"}, "01-30 08:00, 02-28 08:00, 03-30 08:00"},
		{setIn{At: "2028-02-29 08:00", Repeat: "yearly"}, "02-29 08:00, 02-28 08:00"},
		{setIn{Repeat: "every 90m"}, "01-02 17:30, 01-02 19:00"},
		{setIn{At: "20:00", Repeat: "every 3d"}, "01-02 20:00, 01-05 20:00"},
		{setIn{Repeat: "0 9 5 * MON"}, "01-04 09:00, 01-05 09:00"},
		{setIn{}, "say when"},
		{setIn{At: "2027-01-01 08:00"}, "has passed"},
		{setIn{At: "2027-02-01"}, "time of day"},
		{setIn{At: "9:00", InMinutes: 5}, "not both"},
		{setIn{InMinutes: -1}, "above 0"},
		{setIn{Repeat: "daily"}, "needs at"},
		{setIn{Repeat: "every 1s"}, "from a minute"},
		{setIn{Repeat: "often"}, "five cron fields"},
		{setIn{Repeat: "0 9 30 2 *"}, "never falls due"},
	} {
		due, repeat, err := plan(c.in, now)
		got := fmt.Sprint(err)
		if err == nil {
			got = due.Format("01-02 15:04")
			for repeat != "" && len(got) < len(c.want) {
				due, _ = next(repeat, due, due, false)
				got += due.Format(", 01-02 15:04")
			}
		}
		if got != c.want && (tool.CodeOf(err) != tool.Invalid || !strings.Contains(got, c.want)) {
			t.Errorf("%+v: got %s, want %s", c.in, got, c.want)
		}
	}
}

func TestDaylightSaving(t *testing.T) {
	for _, c := range []struct{ zone, today, at, repeat, want string }{
		{"America/New_York", "2027-03-12", "9:00", "daily", "13 09:00 EST, 14 09:00 EDT"},
		{"America/New_York", "2027-03-12", "2:30", "daily", "13 02:30 EST, 14 03:30 EDT, 15 02:30 EDT"},
		{"America/New_York", "2027-03-13", "2:30", "daily", "14 03:30 EDT, 15 02:30 EDT"},
		{"America/New_York", "2027-03-13", "2:30", "", "14 03:30 EDT"},
		{"Europe/Berlin", "2027-03-01", "2027-03-28 02:30", "weekly", "28 03:30 CEST, 04 02:30 CEST"},
		{"America/New_York", "2027-11-06", "1:30", "daily", "07 01:30 EDT, 08 01:30 EST"},
		{"Europe/Berlin", "2027-10-29", "2:30", "daily", "30 02:30 CEST, 31 02:30 CEST, 01 02:30 CET"},
		{"America/New_York", "2027-11-06", "0:30", "hourly", "07 00:30 EDT, 07 01:30 EDT, 07 01:30 EST"},
		{"Europe/London", "2027-03-20", "9:00", "every 7d", "21 09:00 GMT, 28 09:00 BST"},
		{"Europe/London", "2027-03-26", "9:00", "every 24h", "27 09:00 GMT, 28 10:00 BST"},
	} {
		loc, _ := zone.Parse(c.zone)
		noon, _ := time.ParseInLocation("2006-01-02 15", c.today+" 12", loc)
		due, repeat, err := plan(setIn{At: c.at, Repeat: c.repeat}, noon)
		got := due.In(loc).Format("02 15:04 MST")
		for err == nil && len(got) < len(c.want) {
			due, err = next(repeat, due.UTC(), due.In(loc), false)
			got += due.In(loc).Format(", 02 15:04 MST")
		}
		if got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func FuzzPlan(f *testing.F) {
	f.Add("9:00", "every 2h")
	f.Add("2027-01-31T08:00", "*/5 9 L * 1#2")
	now := time.Date(2027, 1, 2, 16, 0, 30, 0, time.UTC)
	f.Fuzz(func(t *testing.T, at, repeat string) {
		if due, _, err := plan(setIn{At: at, Repeat: repeat}, now); err == nil && !due.After(now) {
			t.Errorf("due at %v", due)
		}
	})
}

func TestSetListCancel(t *testing.T) {
	st := storetest.New(t)
	box := tooltest.New(t, New(st, Options{Owners: []int64{1, 2}, Zone: time.UTC}).Tools())
	const args = `{"message":"喝水","at":"2999-01-01 09:00"}`
	first, twin := box.Call("reminder_set", args), box.Call("reminder_set", args)
	if first["id"] != twin["id"] || first["next"] != "2999-01-01T09:00:00+00:00 Tuesday" || first["note"] == nil {
		t.Errorf("got %v and %v", first, twin)
	}
	second, _ := tool.Owner("http").For("qq:2", "")
	box.As(second).Call("reminder_set", `{"message":"sooner","in_minutes":"5"}`)
	if all, _ := st.Reminders(t.Context(), 0, 9); len(all) != 2 || all[0].Recipient != 2 || all[1].Recipient != 1 {
		t.Errorf("got %+v", all)
	}
	stranger, _ := tool.Owner("http").For("qq:3", "")
	for name, args := range map[string]string{"reminder_set": args, "reminder_list": "{}", "reminder_cancel": `{"id":1}`} {
		box.As(stranger).Fail(tool.Denied, name, args)
	}
	box.Call("reminder_cancel", map[string]any{"id": first["id"]})
	box.Fail(tool.NotFound, "reminder_cancel", map[string]any{"id": first["id"]})
	box.Fail(tool.Invalid, "reminder_set", `{"message":" ","in_minutes":5}`)
	if got := fmt.Sprint(box.Call("reminder_list", "{}")); !strings.Contains(got, "sooner") || strings.Contains(got, "喝水") {
		t.Error(got)
	}
}

func TestWhatFellDueMeanwhileIsSentOnceAndMarkedLate(t *testing.T) {
	st, now := storetest.New(t), time.Now()
	for _, r := range []store.Reminder{
		{Message: "hourly", Due: now.Add(-50*time.Hour - time.Minute), Repeat: "every 1h"},
		{Message: "once", Due: now.Add(-time.Hour)},
		{Message: "punctual", Due: now},
	} {
		if _, err := st.AddReminder(t.Context(), r, 9); err != nil {
			t.Fatal(err)
		}
	}
	online, crash, sent := false, true, map[string]string{}
	s := Schedule{
		Store: st, Zone: func() *time.Location { return time.UTC }, Log: slog.New(slog.DiscardHandler),
		Online: func(context.Context) bool { return online },
		Tell: func(_ context.Context, key string, _ int64, text string) error {
			if sent[key] = text; crash {
				crash = false
				return errors.New("stopped just after queueing")
			}
			return nil
		},
	}
	if _, _ = s.sendFirst(t.Context()); len(sent) > 0 {
		t.Fatal("sent while QQ was away")
	}
	online = true
	for range 6 {
		_, _ = s.sendFirst(t.Context())
	}
	for _, text := range sent {
		if strings.Contains(text, "late") == strings.Contains(text, "punctual") {
			t.Error(text)
		}
	}
	left, _ := st.Reminders(t.Context(), 0, 9)
	if len(sent) != 3 || len(left) != 1 || left[0].Due.Sub(now).Round(time.Minute) != 59*time.Minute {
		t.Errorf("sent %q, left %+v", sent, left)
	}
}
