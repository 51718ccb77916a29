package console

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"magpie/internal/audit"
	"magpie/internal/store"
)

const (
	callsPerPage = 50
	// searchPatience keeps the page quick when filters match little of a long trail.
	searchPatience = 40 * time.Millisecond
)

type activityPage struct {
	place
	Calls             []store.AuditedCall
	Older             string
	Callers, Outcomes []string
	Tools             []string
	Days, MostCalls   int
}

func (c *Console) activity(v *visit) error {
	cfg := c.Config()
	filter := store.AuditFilter{Caller: v.field("caller"), Tool: v.field("tool"), Outcome: v.field("outcome"), Before: v.number("before"), Limit: callsPerPage}
	calls, next, err := c.Store.SearchAudit(v.Context(), filter, searchPatience)
	if err != nil {
		return err
	}
	p := activityPage{place: v.place(), Calls: calls, Days: cfg.Storage.AuditDays, MostCalls: audit.MaxCalls}
	if next != 0 {
		p.Older = p.With("before", strconv.FormatInt(next, 10))
	}
	p.Callers = including(append([]string{owner().Name}, slices.Sorted(maps.Keys(cfg.Server.Tokens))...), filter.Caller)
	for _, o := range outcomes() {
		p.Outcomes = append(p.Outcomes, o[0])
	}
	p.Outcomes = including(p.Outcomes, filter.Outcome)
	if v.wantsPage() { // the script keeps the list that came with the page
		for _, t := range c.Catalog.All() {
			p.Tools = append(p.Tools, t.Name)
		}
	}
	return v.page("activity", p)
}

func including(choices []string, chosen string) []string {
	if chosen == "" || slices.Contains(choices, chosen) {
		return choices
	}
	return append(choices, chosen)
}
