package clock

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

func TestGetTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock stands at 2000-01-01 00:00 UTC, a Saturday
		box := tooltest.New(t, Tools(time.FixedZone("home", 5*3600+1800)))
		for asked, want := range map[string]timeOut{
			"":      {"home", "2000-01-01T05:30:00+05:30", "2000-01-01", "05:30:00", "星期六", 5.5, 946684800},
			"UTC+8": {"UTC+08:00", "2000-01-01T08:00:00+08:00", "2000-01-01", "08:00:00", "星期六", 8, 946684800},
			"北京":    {"Asia/Shanghai", "2000-01-01T08:00:00+08:00", "2000-01-01", "08:00:00", "星期六", 8, 946684800},
			"纽约":    {"America/New_York", "1999-12-31T19:00:00-05:00", "1999-12-31", "19:00:00", "星期五", -5, 946684800},
		} {
			var got timeOut
			if box.Into(&got, "get_time", timeIn{asked}); got != want {
				t.Errorf("%q: got %+v, want %+v", asked, got, want)
			}
		}
		if message := box.Fail(tool.Invalid, "get_time", timeIn{"Mars"}); !strings.Contains(message, "UTC+8") {
			t.Error(message)
		}
	})
}
