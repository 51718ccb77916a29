package weather

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"magpie/internal/tool"
)

type place struct {
	Name      string  `json:"name"`
	Admin1    string  `json:"admin1"`
	Admin2    string  `json:"admin2,omitempty"`
	Country   string  `json:"country"`
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
	Timezone  string  `json:"timezone"`
}

// match is a place as the geocoder gives it.
type match struct {
	place
	ID          int     `json:"id"`
	Feature     string  `json:"feature_code"`
	CountryCode string  `json:"country_code"`
	Population  float64 `json:"population"`
	weight      float64
}

func (m match) String() string {
	return strings.Join(slices.Compact(slices.DeleteFunc([]string{m.Name, m.Admin2, m.Admin1, m.Country}, func(s string) bool { return s == "" })), ", ")
}

// locate fills in the location, its rivals and any note.
func (s *Service) locate(ctx context.Context, location string) (weatherOut, error) {
	location = strings.TrimSpace(strings.ReplaceAll(location, "，", ","))
	if location == "" || len(location) > 200 {
		return weatherOut{}, tool.Errorf(tool.Invalid, "location must be the name of a place, such as 杭州, or coordinates such as 30.27,120.15")
	}
	if lat, lon, ok := coordinates(location); ok {
		if math.Abs(lat) <= 90 && math.Abs(lon) <= 180 {
			return weatherOut{Location: place{Name: location, Latitude: lat, Longitude: lon}}, nil
		}
		return weatherOut{}, tool.Errorf(tool.Invalid, "give the latitude (-90 to 90) first, then the longitude (-180 to 180)")
	}
	var elsewhere []match
	for _, reading := range readings(location) {
		matches, err := s.search(ctx, reading.name)
		if err != nil {
			return weatherOut{}, err
		}
		inside := slices.DeleteFunc(slices.Clone(matches), func(m match) bool { return !reading.admits(m) })
		if len(inside) == 0 {
			elsewhere = append(elsewhere, matches...)
			continue
		}
		best := inside[0]
		rivals := slices.DeleteFunc(inside[1:], func(m match) bool { return m.weight < best.weight/20 })
		out := weatherOut{Location: best.place, OtherMatches: labels(rivals)}
		if reading.standsIn {
			out.Note = fmt.Sprintf("%s is not listed as a town, so this is the weather of %s", location, best.Name)
		} else if best.Population == 0 && best.Feature == "PPL" {
			out.Note = "only a small place has this name; if a city was meant, give its name in pinyin or English"
		}
		return out, nil
	}
	if len(elsewhere) > 0 {
		return weatherOut{}, tool.Errorf(tool.NotFound, "no place matches all of %q; give one of %q, or coordinates", location, labels(elsewhere))
	}
	return weatherOut{}, tool.Errorf(tool.NotFound, "no place named %q was found; try its name in pinyin or English, a nearby city, or coordinates", location)
}

func coordinates(location string) (lat, lon float64, ok bool) {
	fields := strings.Fields(strings.ReplaceAll(location, ",", " "))
	if len(fields) != 2 {
		return 0, 0, false
	}
	lat, latErr := strconv.ParseFloat(fields[0], 64)
	lon, lonErr := strconv.ParseFloat(fields[1], 64)
	return lat, lon, latErr == nil && lonErr == nil
}

func labels(matches []match) (names []string) {
	for _, m := range matches[:min(len(matches), 4)] {
		names = append(names, m.String())
	}
	return names
}

// search asks for every spelling of name at once, and returns the likeliest place first.
// One failure fails all: the missing answer may hold the city, and the others only villages.
func (s *Service) search(ctx context.Context, name string) ([]match, error) {
	names := spellings(name)
	replies := make([]struct {
		Results []match `json:"results"`
	}, len(names))
	group, ctx := errgroup.WithContext(ctx)
	for i, spelling := range names {
		language := "en" // this also picks the index that is searched
		if isChinese(spelling) {
			language = "zh"
		}
		group.Go(func() error {
			return s.get(ctx, &replies[i], s.opts.GeocodingURL, "/v1/search", url.Values{"name": {spelling}, "language": {language}, "count": {"50"}})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// Many seats of government have no population on record.
	leastPopulation := map[string]float64{"PPLC": 1e6, "PPLA": 3e5, "PPLA2": 1e5, "PPLA3": 2e4, "PPLA4": 2e3, "PPL": 2}
	var matches []match
	for i, reply := range replies {
		for _, m := range reply.Results {
			m.weight = max(m.Population, leastPopulation[m.Feature], 1)
			if bare(m.Name) == bare(names[i]) {
				m.weight *= 30 // the geocoder also matches names that only start alike
			}
			if !slices.ContainsFunc(matches, func(seen match) bool { return seen.ID == m.ID }) {
				matches = append(matches, m)
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.weight, a.weight) })
	return matches, nil
}
