package ical

import (
	"fmt"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"

	"magpie/internal/zone"
)

// maxZones bounds the TZIDs of one file, each of which costs a look-up or an expansion.
const maxZones = 1000

// zones resolves the TZIDs of one file.
type zones struct {
	file    *File
	local   *time.Location
	defined map[string]component // the file's VTIMEZONEs
	known   map[string]resolvedZone
}

type resolvedZone struct {
	loc   *time.Location
	doubt string // set if loc is a guess
}

func (z *zones) define(c component) {
	z.file.properties(c, func(_ int, p property) {
		if p.name == "TZID" {
			z.defined[strings.Trim(p.text(), `"`)] = c
		}
	})
}

func (z *zones) resolve(tzid string) resolvedZone {
	resolved, ok := z.known[tzid]
	switch {
	case ok:
	case len(z.known) >= maxZones:
		resolved = resolvedZone{z.local, fmt.Sprintf("the file names over %d time zones; the rest are read as %s", maxZones, z.local)}
	default:
		resolved = z.find(unescape(tzid))
		z.known[tzid] = resolved
	}
	return resolved
}

func (z *zones) find(tzid string) resolvedZone {
	named, err := time.LoadLocation(tzid)
	if err != nil || tzid == "Local" {
		named = ics.WindowsTimezoneToIANA(tzid)
	}
	// IANA's EST and GMT have no summer time, but those that calendars define by these names do.
	if c, ok := z.defined[tzid]; ok && (named == nil || len(tzid) == len("EST")) {
		if loc, err := z.file.readZone(tzid, c); err == nil {
			return resolvedZone{loc: loc}
		}
	}
	if named != nil {
		return resolvedZone{loc: named}
	}
	// The rest of a prefixed name, such as /mozilla.org/20050126_1/America/New_York.
	parts := strings.Split(tzid, "/")
	for i := max(len(parts)-3, 0); i < len(parts); i++ {
		if loc, err := zone.Parse(strings.Join(parts[i:], "/")); err == nil {
			return resolvedZone{loc: loc}
		}
	}
	prefix, places, _ := strings.Cut(strings.TrimPrefix(tzid, "("), ")")
	fixed, err := zone.Parse(prefix)
	if err != nil {
		return resolvedZone{z.local, fmt.Sprintf("the time zone %.80q is unknown, so its times are read as %s", tzid, z.local)}
	}
	if loc := displayedZone(places, standardOffset(fixed)); loc != nil {
		return resolvedZone{loc: loc}
	}
	return resolvedZone{fixed, fmt.Sprintf("the time zone %.80q is read as %s all year, so times in summer may be an hour off", tzid, fixed)}
}

// displayedZone reads the rest of a name that Windows displays, "Canberra, Melbourne, Sydney"
// or "Eastern Time (US & Canada)". The zone must have the offset that the name began with.
func displayedZone(places string, offset int) *time.Location {
	places = strings.ReplaceAll(places, "，", ",")
	for _, place := range strings.SplitN(places, ",", 6) {
		loc, _ := zone.Parse(place)
		if region, ok := strings.CutSuffix(strings.TrimSpace(place), " Time (US & Canada)"); ok {
			loc = ics.WindowsTimezoneToIANA(region + " Standard Time")
		}
		if loc != nil && standardOffset(loc) == offset {
			return loc
		}
	}
	return nil
}

func standardOffset(loc *time.Location) int {
	year := time.Now().Year()
	_, january := time.Date(year, time.January, 1, 0, 0, 0, 0, loc).Zone()
	_, july := time.Date(year, time.July, 1, 0, 0, 0, 0, loc).Zone()
	return min(january, july)
}

// read parses one value of p in the zone that p names, or else in that of like.
func (z *zones) read(p property, value string, like Time) (t Time, doubt string, err error) {
	resolved, tzid := resolvedZone{loc: like.loc}, like.tzid
	if named := p.param("TZID"); named != "" {
		resolved, tzid = z.resolve(named), named
	}
	switch t, err = parseTime(value, resolved.loc); {
	case t.Date:
		t.loc = z.local
	case !t.utc:
		t.tzid, t.utc, doubt = tzid, tzid == "" && like.utc, resolved.doubt
	}
	return t, doubt, err
}
