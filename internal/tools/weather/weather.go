// Package weather offers get_weather, from Open-Meteo.
package weather

import (
	"context"
	"math"
	"net/url"
	"strconv"
	"strings"

	"magpie/internal/egress"
	"magpie/internal/tool"
)

// Options are the settings of get_weather.
type Options struct {
	GeocodingURL, ForecastURL string
	// Language is that of the conditions: Chinese if it starts with "zh", and otherwise English.
	Language string
}

// Service answers get_weather.
type Service struct {
	client *egress.Client
	opts   Options
}

// New returns the service.
func New(client *egress.Client, opts Options) *Service { return &Service{client, opts} }

// Tools returns get_weather.
func (s *Service) Tools() []tool.Tool {
	return []tool.Tool{tool.New(tool.Spec{
		Name: "get_weather", Description: "Current weather and daily forecast. Tell the user which place was chosen.",
		Effect: tool.Reads, Reach: tool.Public,
	}, s.weather)}
}

type weatherIn struct {
	Location string `json:"location" alias:"city" jsonschema:"such as 浙江杭州, 'Paris, Texas' or 'lat,lon'"`
	Days     int    `json:"days" default:"3" range:"1,16"`
}

type weatherOut struct {
	Location place `json:"location"`
	// OtherMatches can each be given as the location.
	OtherMatches []string `json:"other_matches,omitempty"`
	Note         string   `json:"note,omitempty"`
	Current      current  `json:"current"`
	Daily        []day    `json:"daily"`
	Source       string   `json:"source"`
}

// A nil number is one that the service does not know.
type current struct {
	Time                string   `json:"time"`
	Condition           string   `json:"condition"`
	WeatherCode         *int     `json:"weather_code"`
	Temperature         *float64 `json:"temperature_c"`
	ApparentTemperature *float64 `json:"apparent_temperature_c"`
	Humidity            *float64 `json:"humidity_percent"`
	Precipitation       *float64 `json:"precipitation_mm"`
	WindSpeed           *float64 `json:"wind_speed_kmh"`
	IsDay               *bool    `json:"is_day"`
}

type day struct {
	Date          string   `json:"date"`
	Condition     string   `json:"condition"`
	Max           *float64 `json:"temperature_max_c"`
	Min           *float64 `json:"temperature_min_c"`
	Precipitation *float64 `json:"precipitation_mm"`
	Probability   *float64 `json:"precipitation_probability_percent"`
	Sunrise       string   `json:"sunrise"`
	Sunset        string   `json:"sunset"`
}

type forecast struct {
	Timezone     string            `json:"timezone"`
	CurrentUnits map[string]string `json:"current_units"`
	DailyUnits   map[string]string `json:"daily_units"`
	Current      struct {
		Time          string   `json:"time"`
		Code          *int     `json:"weather_code"`
		Temperature   *float64 `json:"temperature_2m"`
		Apparent      *float64 `json:"apparent_temperature"`
		Humidity      *float64 `json:"relative_humidity_2m"`
		Precipitation *float64 `json:"precipitation"`
		WindSpeed     *float64 `json:"wind_speed_10m"`
		IsDay         *int     `json:"is_day"`
	} `json:"current"`
	Daily struct {
		Time          []string   `json:"time"`
		Code          []*int     `json:"weather_code"`
		Max           []*float64 `json:"temperature_2m_max"`
		Min           []*float64 `json:"temperature_2m_min"`
		Precipitation []*float64 `json:"precipitation_sum"`
		Probability   []*float64 `json:"precipitation_probability_max"`
		Sunrise       []string   `json:"sunrise"`
		Sunset        []string   `json:"sunset"`
	} `json:"daily"`
}

func (s *Service) weather(ctx context.Context, in weatherIn) (weatherOut, error) {
	out, err := s.locate(ctx, in.Location)
	if err != nil {
		return weatherOut{}, err
	}
	var f forecast
	if err := s.get(ctx, &f, s.opts.ForecastURL, "/v1/forecast", url.Values{
		"latitude":      {strconv.FormatFloat(out.Location.Latitude, 'f', -1, 64)},
		"longitude":     {strconv.FormatFloat(out.Location.Longitude, 'f', -1, 64)},
		"timezone":      {"auto"},
		"forecast_days": {strconv.Itoa(in.Days)},
		"current":       {"temperature_2m,apparent_temperature,relative_humidity_2m,precipitation,weather_code,wind_speed_10m,is_day"},
		"daily":         {"weather_code,temperature_2m_max,temperature_2m_min,precipitation_sum,precipitation_probability_max,sunrise,sunset"},
	}); err != nil {
		return weatherOut{}, err
	}
	if f.Current.Time == "" {
		return weatherOut{}, tool.Errorf(tool.Unavailable, "Open-Meteo sent no weather for %s; try again later", out.Location.Name)
	}
	out.Location.Timezone, out.Source = f.Timezone, "Open-Meteo.com (CC BY 4.0)"
	now, daily := f.Current, f.Daily
	out.Current = current{
		Time: now.Time, Condition: condition(now.Code, s.opts.Language), WeatherCode: now.Code, Humidity: now.Humidity,
		Temperature:         metric(now.Temperature, f.CurrentUnits["temperature_2m"]),
		ApparentTemperature: metric(now.Apparent, f.CurrentUnits["apparent_temperature"]),
		Precipitation:       metric(now.Precipitation, f.CurrentUnits["precipitation"]),
		WindSpeed:           metric(now.WindSpeed, f.CurrentUnits["wind_speed_10m"]),
	}
	if now.IsDay != nil {
		out.Current.IsDay = new(*now.IsDay == 1)
	}
	for i, date := range daily.Time {
		out.Daily = append(out.Daily, day{
			Date: date, Condition: condition(at(daily.Code, i), s.opts.Language),
			Max:           metric(at(daily.Max, i), f.DailyUnits["temperature_2m_max"]),
			Min:           metric(at(daily.Min, i), f.DailyUnits["temperature_2m_min"]),
			Precipitation: metric(at(daily.Precipitation, i), f.DailyUnits["precipitation_sum"]),
			Probability:   at(daily.Probability, i), Sunrise: at(daily.Sunrise, i), Sunset: at(daily.Sunset, i),
		})
	}
	return out, nil
}

func (s *Service) get(ctx context.Context, reply any, base, path string, query url.Values) error {
	resp, err := s.client.Do(ctx, egress.Request{URL: strings.TrimRight(base, "/") + path + "?" + query.Encode()})
	if err != nil {
		return err
	}
	if err := resp.Err(); err != nil {
		var refusal struct {
			Reason string `json:"reason"`
		}
		if resp.JSON(&refusal) == nil && refusal.Reason != "" {
			return tool.Errorf(tool.CodeOf(err), "Open-Meteo says %.300q: %w", refusal.Reason, err)
		}
		return err
	}
	return resp.JSON(reply)
}

func at[T any](values []T, i int) (value T) {
	if i < len(values) {
		return values[i]
	}
	return value
}

// metric goes by the unit that the reply states, since our fields promise theirs by name.
func metric(value *float64, unit string) *float64 {
	if value == nil {
		return nil
	}
	v := *value
	switch unit {
	case "°F":
		v = (v - 32) / 1.8
	case "inch":
		v *= 25.4
	case "mp/h":
		v *= 1.609344
	}
	return new(math.Round(v*10) / 10)
}

func condition(code *int, language string) string {
	names := []string{"未知", "unknown"}
	for line := range strings.Lines(wmoCodes) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); code != nil && fields[0] == strconv.Itoa(*code) {
			names = fields[1:]
		}
	}
	if strings.HasPrefix(strings.ToLower(language), "zh") {
		return names[0]
	}
	return names[1]
}

const wmoCodes = `0 晴 clear
1 大部晴朗 mainly clear
2 多云 partly cloudy
3 阴 overcast
45 雾 fog
48 冻雾 rime fog
51 小毛毛雨 light drizzle
53 毛毛雨 drizzle
55 浓毛毛雨 dense drizzle
56 小冻毛毛雨 light freezing drizzle
57 冻毛毛雨 dense freezing drizzle
61 小雨 light rain
63 中雨 rain
65 大雨 heavy rain
66 小冻雨 light freezing rain
67 冻雨 heavy freezing rain
71 小雪 light snow
73 中雪 snow
75 大雪 heavy snow
77 米雪 snow grains
80 小阵雨 light showers
81 阵雨 showers
82 强阵雨 violent showers
85 小阵雪 light snow showers
86 强阵雪 heavy snow showers
95 雷暴 thunderstorm
96 雷暴伴小冰雹 thunderstorm with light hail
99 雷暴伴大冰雹 thunderstorm with heavy hail`
