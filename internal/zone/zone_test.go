package zone_test

import (
	"testing"
	"time"

	"magpie/internal/zone"
)

func TestParse(t *testing.T) {
	for name, want := range map[string]string{
		"Asia/Shanghai": "+08:00", "北京": "+08:00", "北京时间": "+08:00", "UTC+8": "+08:00", "gmt-3:30": "-03:30", "+0545": "+05:45",
		"utc": "+00:00", "new york": "-05:00", "asia/tokyo": "+09:00", "Etc/GMT-8": "+08:00",
		"Asia/Beijing": "+08:00", "UTC＋5：30": "+05:30", "UTC−5": "-05:00", "东九区": "+09:00", "西十一区": "-11:00", "东7区": "+07:00", "东十三区": "",
		"": "", "Mars": "", "UTC+99": "", "../../etc/passwd": "",
	} {
		got := ""
		if loc, err := zone.Parse(name); err == nil {
			got = time.Date(2027, 1, 2, 0, 0, 0, 0, loc).Format("-07:00")
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestAbbreviationsFollowSummerTime(t *testing.T) {
	for name, want := range map[string]string{"EST": "-04:00", "pst": "-07:00", "PDT": "-07:00", "ＪＳＴ": "+09:00"} {
		loc, err := zone.Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		if got := time.Date(2027, 7, 2, 0, 0, 0, 0, loc).Format("-07:00"); got != want {
			t.Errorf("%s in July: got %s, want %s", name, got, want)
		}
	}
}
