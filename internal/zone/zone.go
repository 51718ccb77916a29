// Package zone reads time zones as people write them.
package zone

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"golang.org/x/text/width"

	"magpie/internal/tool"
)

// Parse reads an IANA name, an offset such as UTC+8, or a city such as 北京 or Tokyo.
func Parse(name string) (*time.Location, error) {
	name = strings.TrimSpace(strings.ReplaceAll(width.Fold.String(name), "−", "-"))
	for _, candidate := range spellings(name) {
		if loc, err := time.LoadLocation(candidate); err == nil && name != "" {
			return loc, nil
		}
	}
	if loc, ok := ParseOffset(name); ok {
		return loc, nil
	}
	return nil, tool.Errorf(tool.Invalid, "unknown time zone %q; use a name such as Asia/Shanghai or an offset such as UTC+8", name)
}

// ParseOffset reads a fixed offset, such as +0800, GMT+8 or 东八区.
func ParseOffset(name string) (*time.Location, bool) {
	for i, number := range strings.Fields("一 二 三 四 五 六 七 八 九 十 十一 十二") {
		for side, sign := range map[string]string{"东": "+", "西": "-"} {
			if hours := strconv.Itoa(i + 1); name == side+number+"区" || name == side+hours+"区" {
				name = sign + hours
			}
		}
	}
	parts := regexp.MustCompile(`^(?i:UTC|GMT)?\s*([+-])\s*(\d{1,2}):?([0-5]\d)?$`).FindStringSubmatch(name)
	if parts == nil {
		return nil, false
	}
	hours, _ := strconv.Atoi(parts[2])
	minutes, _ := strconv.Atoi(parts[3])
	seconds := hours*3600 + minutes*60
	if parts[1] == "-" {
		seconds = -seconds
	}
	return time.FixedZone(fmt.Sprintf("UTC%s%02d:%02d", parts[1], hours, minutes), seconds), hours <= 14
}

// spellings lists the IANA names that name may stand for.
func spellings(name string) []string {
	place := strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(name, "时间"), "市"))
	for line := range strings.Lines(places) {
		zone, names, _ := strings.Cut(strings.TrimSpace(line), " ")
		for known := range strings.SplitSeq(names, ",") {
			if known == place {
				return []string{zone}
			}
		}
	}
	proper := []byte(strings.ReplaceAll(place, " ", "_"))
	for i, c := range proper {
		if 'a' <= c && c <= 'z' && (i == 0 || proper[i-1] == '/' || proper[i-1] == '_') {
			proper[i] -= 'a' - 'A'
		}
	}
	all := []string{name, string(proper), strings.ToUpper(name)}
	for _, region := range []string{"Asia/", "Europe/", "America/", "Australia/", "Africa/", "Pacific/"} {
		all = append(all, region+string(proper))
	}
	return all
}

// places takes EST as people mean it, with summer time. CST and IST are left out as ambiguous.
const places = `Asia/Shanghai 北京,上海,中国,中国标准,东八区,广州,深圳,杭州,南京,成都,重庆,武汉,西安,天津,beijing,asia/beijing,china,china standard time
Asia/Hong_Kong 香港,hkt
Asia/Macau 澳门
Asia/Taipei 台北,台湾
Asia/Tokyo 东京,日本,大阪,jst
Asia/Seoul 首尔,韩国,kst
Asia/Singapore 新加坡,sgt
Asia/Bangkok 曼谷,泰国
Asia/Kuala_Lumpur 吉隆坡,马来西亚
Asia/Kolkata 新德里,印度,孟买,india,delhi,new delhi,mumbai
Asia/Dubai 迪拜
Europe/London 伦敦,英国
Europe/Paris 巴黎,法国
Europe/Berlin 柏林,德国,cest
Europe/Rome 罗马,意大利
Europe/Moscow 莫斯科
America/New_York 纽约,华盛顿,美东,美国东部,washington,boston,est,edt,et,eastern time
America/Chicago 芝加哥
America/Los_Angeles 洛杉矶,旧金山,西雅图,美西,美国西部,san francisco,seattle,pst,pdt,pt,pacific time
America/Toronto 多伦多
America/Vancouver 温哥华
Australia/Sydney 悉尼
Australia/Melbourne 墨尔本
Pacific/Auckland 奥克兰,新西兰
UTC 世界,协调世界时,格林尼治,z`
