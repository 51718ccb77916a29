package weather

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"magpie/internal/egress"
	"magpie/internal/testenv"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

func newBox(t *testing.T, language string, geocoder, forecaster http.Handler) tooltest.Box {
	mux := http.NewServeMux()
	mux.Handle("/v1/search", geocoder)
	mux.Handle("/v1/forecast", forecaster)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return tooltest.New(t, New(egress.Trusted(egress.Limits{}), Options{server.URL, server.URL + "/", language}).Tools())
}

// gazetteer matches as Open-Meteo does: two characters exactly, more by prefix, in one language.
func gazetteer(w http.ResponseWriter, r *http.Request) {
	places := []struct {
		zh, en, admin1, admin2, code, feature string
		population                            int
	}{
		{"北京", "", "重庆市", "", "CN", "PPL", 0}, {"北京市", "Beijing", "北京市", "", "CN", "PPLC", 18960744},
		{"厦门市", "Xiamen", "福建", "", "CN", "PPLA2", 3531347},
		{"佛山", "", "云南", "", "CN", "PPL", 0}, {"佛山市", "Foshan", "广东", "", "CN", "PPLA2", 0},
		{"杭州", "", "四川", "", "CN", "PPL", 0}, {"杭州", "Hangzhou", "浙江", "杭州市", "CN", "PPLA", 9236032},
		{"惠州", "", "广东", "", "CN", "PPLA2", 2900000}, {"涞源", "", "河北", "保定市", "CN", "PPLA3", 0},
		{"朝阳市", "", "辽宁", "", "CN", "PPLA2", 410005}, {"朝阳", "", "吉林", "", "CN", "PPLA3", 90000},
		{"南山", "", "黑龙江", "鹤岗市", "CN", "PPLA3", 90000}, {"南山区", "", "广东", "深圳市", "CN", "PPLA3", 0},
		{"广州市", "", "广东", "", "CN", "PPLA", 16096724}, {"吉林市", "", "吉林", "", "CN", "PPLA2", 1895865},
		{"乌鲁木齐", "", "新疆", "", "CN", "PPLA", 3029372}, {"台北市", "Taipei", "臺灣省", "", "TW", "PPLC", 7871900},
		{"", "Osaka", "Osaka", "", "JP", "PPLA", 2753862},
		{"", "Paris", "Texas", "", "US", "PPLA2", 24782}, {"", "Paris", "Île-de-France", "", "FR", "PPLC", 2138551},
		{"", "San Francisco", "California", "", "US", "PPLA2", 864816}, {"", "Las Vegas", "Nevada", "", "US", "PPLA2", 641903},
		{"", "Portland", "Oregon", "", "US", "PPLA2", 652503}, {"", "Portland", "Maine", "", "US", "PPLA2", 66881},
		{"", "Kansas City", "Missouri", "", "US", "PPL", 475378}, {"", "Kansas", "Illinois", "", "US", "PPL", 700},
		{"", "Washington", "District of Columbia", "", "US", "PPLC", 689545}, {"", "Wuxi", "Jiangsu", "", "CN", "PPLA2", 4396835},
		{"", "Yorkton", "Saskatchewan", "", "CA", "PPL", 900000}, {"", "York", "England", "", "GB", "PPLA2", 156135},
	}
	asked := r.URL.Query().Get("name")
	var results []match
	for id, p := range places {
		name := map[string]string{"zh": p.zh, "en": p.en}[r.URL.Query().Get("language")]
		if name == asked || len([]rune(asked)) > 2 && strings.HasPrefix(name, asked) {
			results = append(results, match{place{Name: name, Admin1: p.admin1, Admin2: p.admin2}, id, p.feature, p.code, float64(p.population), 0})
		}
	}
	body, _ := tool.Marshal(map[string]any{"results": results})
	_, _ = w.Write(body)
}

func someForecast() testenv.Reply {
	return testenv.Replying(200, `{"timezone":"Asia/Shanghai","current":{"time":"2026-01-01T08:00","temperature_2m":0,"weather_code":61,"is_day":1},
		"daily":{"time":["2026-01-01","2026-01-02"],"weather_code":[0,null],"temperature_2m_max":[9.5,null]}}`)
}

func TestPlacesAreFound(t *testing.T) {
	box := newBox(t, "zh", http.HandlerFunc(gazetteer), someForecast())
	for location, want := range map[string]string{
		"北京": "北京市 北京市", "中国北京市": "北京市 北京市", "厦门": "厦门市 福建", "佛山": "佛山市 广东", "惠州市": "惠州 广东", "涞源县": "涞源 河北",
		"浙江杭州": "杭州 浙江", "浙江省 杭州市": "杭州 浙江", "浙江，杭州": "杭州 浙江", "杭州, 浙江": "杭州 浙江", "四川杭州": "杭州 四川", "杭州天气": "杭州 浙江",
		"杭州市西湖区": "杭州 浙江", "北京朝阳区": "北京市 北京市", "吉林朝阳": "朝阳 吉林", "深圳南山": "南山区 广东", "深圳市南山区": "南山区 广东",
		"广东": "广州市 广东", "吉林": "吉林市 吉林", "吉林省吉林市": "吉林市 吉林", "新疆维吾尔自治区乌鲁木齐市": "乌鲁木齐 新疆", "台湾台北": "台北市 臺灣省",
		"日本大阪": "Osaka Osaka", "Paris": "Paris Île-de-France", "Paris, Texas, USA": "Paris Texas", "York": "York England", "30.27，120.15": "30.27,120.15 ",
		"San Francisco, CA": "San Francisco California", "Yorkton, CA": "Yorkton Saskatchewan", "Portland, ME": "Portland Maine", "Washington, D.C.": "Washington District of Columbia",
		"Las Vegas NV": "Las Vegas Nevada", "Paris Texas": "Paris Texas", "Kansas City": "Kansas City Missouri", "Wuxi City, Jiangsu Province, China": "Wuxi Jiangsu",
		"Portland, Maine, United States of America": "Portland Maine", "杭州, China": "杭州 浙江", "杭州西湖区": "杭州 浙江",
	} {
		var out weatherOut
		if box.Into(&out, "get_weather", weatherIn{location, 1}); out.Location.Name+" "+out.Location.Admin1 != want {
			t.Errorf("%s: got %+v, want %s", location, out.Location, want)
		}
	}
}

func TestDoubtIsStated(t *testing.T) {
	box := newBox(t, "zh", http.HandlerFunc(gazetteer), someForecast())
	var out weatherOut
	if box.Into(&out, "get_weather", weatherIn{"朝阳", 1}); strings.Join(out.OtherMatches, ";") != "朝阳, 吉林" {
		t.Errorf("rivals: %q", out.OtherMatches)
	}
	for location, want := range map[string]string{"广东": "weather of 广州市", "四川杭州": "small place"} {
		if note := box.Call("get_weather", weatherIn{location, 1})["note"]; note == nil || !strings.Contains(note.(string), want) {
			t.Errorf("%s: note %v", location, note)
		}
	}
	for location, want := range map[string]string{"不存在": "pinyin", "Paris, Ontario": "Paris, Texas", ",": "pinyin"} {
		if message := box.Fail(tool.NotFound, "get_weather", weatherIn{location, 1}); !strings.Contains(message, want) {
			t.Errorf("%s: %s", location, message)
		}
	}
	box.Fail(tool.Invalid, "get_weather", weatherIn{"120.15,30.27", 1})
	box.Fail(tool.Invalid, "get_weather", weatherIn{" ", 1})
}

func TestUnknownValuesAreNotZero(t *testing.T) {
	var out weatherOut
	newBox(t, "en", http.HandlerFunc(gazetteer), someForecast()).Into(&out, "get_weather", weatherIn{"北京", 2})
	now, days := out.Current, out.Daily
	if now.Condition != "light rain" || *now.Temperature != 0 || now.Humidity != nil || !*now.IsDay ||
		days[0].Condition != "clear" || *days[0].Max != 9.5 || days[1].Condition != "unknown" || days[1].Max != nil {
		t.Errorf("got %+v", out)
	}
}

func TestSampleReplies(t *testing.T) {
	forecast := testenv.SampleReply(t, "open-meteo-forecast.json")
	var out weatherOut
	newBox(t, "zh", testenv.SampleReply(t, "geocode-village-first"), forecast).Into(&out, "get_weather", weatherIn{"北京", 8})
	// The sample is in Fahrenheit: 32.6 now, and 30.9 to 39.3 on its second day.
	if day := out.Daily[1]; out.Location.Latitude != 39.9075 || out.Current.Condition != "阴" || *out.Current.Temperature != 0.3 ||
		len(out.Daily) != 8 || day.Date != "2026-03-05" || day.Condition != "小雪" || *day.Min != -0.6 || *day.Max != 4.1 {
		t.Errorf("got %+v", out)
	}
	newBox(t, "zh", testenv.SampleReply(t, "geocode-none"), forecast).Fail(tool.NotFound, "get_weather", weatherIn{"北京", 1})
	message := newBox(t, "zh", testenv.SampleReply(t, "geocode-bad-count"), forecast).Fail(tool.Unavailable, "get_weather", weatherIn{"北京", 1})
	if !strings.Contains(message, "between 1 and 100") {
		t.Error(message)
	}
}

func TestFailuresAreNotMisses(t *testing.T) {
	newBox(t, "zh", testenv.Replying(429, `{"error":true,"reason":"Daily limit"}`), someForecast()).Fail(tool.RateLimited, "get_weather", weatherIn{"北京", 1})
	newBox(t, "zh", testenv.Replying(200, "<html>"), someForecast()).Fail(tool.Unavailable, "get_weather", weatherIn{"北京", 1})
	newBox(t, "zh", http.HandlerFunc(gazetteer), testenv.Replying(200, "{}")).Fail(tool.Unavailable, "get_weather", weatherIn{"北京", 1})
}

func FuzzReadings(f *testing.F) {
	f.Add("中国浙江省杭州市西湖区")
	f.Add("Paris, Texas")
	f.Add(strings.Repeat("北京", 30))
	f.Fuzz(func(t *testing.T, location string) {
		if all := readings(location); len(all) > maxReadings {
			t.Fatalf("%q would take %d searches", location, len(all))
		}
	})
}
