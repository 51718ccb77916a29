package recur

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/teambition/rrule-go"
)

func at(text string) time.Time {
	t, _ := time.Parse("20060102T15", text)
	return t
}

func expand(t testing.TB, text string, start, from, to time.Time) (times []time.Time, err error) {
	t.Helper()
	rule, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	err = rule.Each(start, from, to, func(at time.Time) bool {
		times = append(times, at)
		return true
	})
	return times, err
}

func TestRules(t *testing.T) {
	for _, c := range []struct{ rule, start, want string }{
		{"FREQ=MONTHLY;COUNT=3", "20260131T09", "20260131 20260331 20260531"},
		{"freq=yearly;count=2;", "20240229T09", "20240229 20280229"},
		{"FREQ=WEEKLY;BYDAY=MO;COUNT=3", "20260107T09", "20260112 20260119"}, // the start is the first of three
		{"FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=2", "20260130T09", "20260130 20260227"},
		{"FREQ=MONTHLY;BYDAY=1MO,FR;COUNT=3", "20260102T09", "20260102 20260105 20260109"},
		{"FREQ=YEARLY;BYWEEKNO=20;COUNT=2", "19970512T09", "19970512 19980511"},
		{"FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU", "19970805T09", "19970805 19970817 19970819 19970831"},
		{"FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "20260101T09", ""},
		{"FREQ=HOURLY;INTERVAL=2;BYHOUR=10", "20260101T09", ""},
	} {
		start := at(c.start)
		times, err := expand(t, c.rule, start, start, start.AddDate(10, 0, 0))
		var got []string
		for _, at := range times {
			got = append(got, at.Format("20060102"))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v (%v), want %s", c.rule, got, err, c.want)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	from := at("20260101T00")
	times, err := expand(t, "FREQ=SECONDLY", at("16010101T00"), from, from.Add(time.Minute))
	if err != nil || len(times) != 61 {
		t.Errorf("a rule begun long ago: %d times, %v", len(times), err)
	}
	if _, err := expand(t, "FREQ=SECONDLY;COUNT=99999999999", at("16010101T00"), from, from); !errors.Is(err, ErrTooDense) {
		t.Errorf("counting every second since 1601: %v", err)
	}
}

func TestBadRules(t *testing.T) {
	for _, text := range []string{"", "weekly", "FREQ=OFTEN", "FREQ=DAILY;BYDAY=X", "FREQ=DAILY;BYMONTH=13", "FREQ=MONTHLY;BYDAY=0MO", "RSCALE=CHINESE;FREQ=YEARLY"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestAgreesWithRruleGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 1500 {
		freq := pick("HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY")
		text := fmt.Sprintf("FREQ=%s;INTERVAL=%s", freq, pick("1", "1", "5", "11")) + pick("", ";WKST=SU") + pick("", "", ";BYHOUR=3,15", ";BYMINUTE=0,30")
		days := []string{"", ";BYDAY=MO,FR", ";BYMONTHDAY=1,-1,15", ";BYMONTH=1,3,12", ";BYMONTH=2;BYDAY=SU"}
		switch freq {
		case "MONTHLY":
			days = append(days, ";BYDAY=2TU,-1SU", ";BYDAY=MO,TU,WE;BYSETPOS=2,-1", ";BYDAY=FR;BYMONTHDAY=13")
		case "YEARLY":
			days = append(days, ";BYDAY=20MO,-2FR", ";BYMONTH=3;BYDAY=-1SU", ";BYYEARDAY=1,100,-1", ";BYWEEKNO=1,20,-1;BYDAY=MO,SU")
		}
		text += pick(days...)
		option, _ := rrule.StrToROption(text)
		option.Dtstart = at("19650101T00").Add(time.Duration(random.IntN(60*365*24)) * time.Hour)
		oracle, err := rrule.NewRRule(*option)
		if err != nil {
			t.Fatal(err)
		}
		from := option.Dtstart.AddDate(0, 0, random.IntN(500))
		to := from.AddDate(0, 0, random.IntN(800))
		got, err := expand(t, text, option.Dtstart, from, to)
		if want := oracle.Between(from, to, true); err != nil || !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Fatalf("%s from %v: %v\n got %v\nwant %v", text, option.Dtstart, err, got, want)
		}
	}
}

func FuzzRule(f *testing.F) {
	f.Add("FREQ=MONTHLY;INTERVAL=2;BYDAY=-1SU,2MO;BYSETPOS=1;COUNT=9")
	f.Add("FREQ=MINUTELY;BYMONTH=2;BYHOUR=3;BYSECOND=1,2;BYWEEKNO=6")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse(text); err != nil {
			return
		}
		from, to := at("20260201T00"), at("20260210T00")
		times, _ := expand(t, text, at("20250131T09"), from, to)
		for i, at := range times {
			if at.Before(from) || at.After(to) || i > 0 && !at.After(times[i-1]) {
				t.Fatalf("%v is out of order or outside the window", at)
			}
		}
	})
}
