package currency

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"magpie/internal/egress"
	"magpie/internal/tool"
)

const (
	// restAfterFailure is how long ExchangeRate-API's 429 lasts.
	restAfterFailure = 20 * time.Minute
	// allCurrencies is the cache's key for ExchangeRate-API's one table.
	allCurrencies = ""
)

// rates says how much of each currency one unit of some base buys.
type rates struct {
	perUnit         map[string]float64
	updated, source string
	expires         time.Time
}

func (r rates) has(from, to string) bool { return r.perUnit[from] > 0 && r.perUnit[to] > 0 }

// cache keeps rates past their expiry, for when no source answers. Only real pairs enter it.
type cache struct {
	mu       sync.Mutex // guards the rest
	rates    map[string]rates
	failedAt time.Time // of ExchangeRate-API
}

// get returns what is known under key, fetching it if that has expired. With an error
// it returns the expired rates.
func (c *cache) get(key string, fetch func() (rates, error)) (rates, error) {
	c.mu.Lock()
	known := c.rates[key]
	c.mu.Unlock()
	if time.Now().Before(known.expires) {
		return known, nil
	}
	fresh, err := fetch()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		if key == allCurrencies {
			c.failedAt = time.Now()
		}
		return known, err
	}
	if c.rates == nil {
		c.rates = map[string]rates{}
	}
	c.rates[key] = fresh
	return fresh, nil
}

func (c *cache) firstSourceRests() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.failedAt) < restAfterFailure
}

// ratesFor asks ExchangeRate-API and then Frankfurter, or the other way round just after the first failed.
func (s *Service) ratesFor(ctx context.Context, from, to string) (rates, error) {
	first := func() (rates, error) {
		return s.cache.get(allCurrencies, func() (rates, error) { return s.exchangeRateAPI(ctx) })
	}
	second := func() (rates, error) {
		return s.cache.get(from+to, func() (rates, error) { return s.frankfurter(ctx, from, to) })
	}
	if s.cache.firstSourceRests() {
		first, second = second, first
	}
	a, errA := first()
	if errA == nil && a.has(from, to) {
		return a, nil
	}
	b, errB := second()
	switch {
	case errB == nil && b.has(from, to):
		return b, nil
	case a.has(from, to):
		return a, nil
	case b.has(from, to):
		return b, nil
	case errA != nil && errB != nil:
		return rates{}, tool.Errorf(tool.Unavailable, "neither source has a rate from %s to %s. First: %v. Second: %v", from, to, errA, errB)
	case a.perUnit[from] > 0 || b.perUnit[from] > 0:
		return rates{}, errUnknown(to)
	}
	return rates{}, errUnknown(from)
}

// exchangeRateAPI fetches every rate against the dollar, so one request a day serves all pairs.
func (s *Service) exchangeRateAPI(ctx context.Context) (rates, error) {
	resp, err := s.client.Get(ctx, strings.TrimRight(s.opts.ExchangeRateURL, "/")+"/v6/latest/USD")
	if err != nil {
		return rates{}, err
	}
	var reply struct {
		Error   string             `json:"error-type"`
		Rates   map[string]float64 `json:"rates"`
		Updated int64              `json:"time_last_update_unix"`
		Next    int64              `json:"time_next_update_unix"`
	}
	if err := resp.JSON(&reply); err != nil {
		return rates{}, err
	}
	if len(reply.Rates) == 0 {
		return rates{}, tool.Errorf(tool.Unavailable, "%s sent no rates (%.80s); try again later", resp.URL.Host, reply.Error)
	}
	return rates{
		perUnit: reply.Rates, updated: time.Unix(reply.Updated, 0).UTC().Format(time.RFC3339),
		source:  "Rates By Exchange Rate API (https://www.exchangerate-api.com)",
		expires: time.Now().Add(min(max(time.Until(time.Unix(reply.Next, 0)), time.Hour), 24*time.Hour)),
	}, nil
}

func (s *Service) frankfurter(ctx context.Context, from, to string) (rates, error) {
	resp, err := s.client.Do(ctx, egress.Request{URL: strings.TrimRight(s.opts.FrankfurterURL, "/") + "/v2/rate/" + from + "/" + to})
	if err != nil {
		return rates{}, err
	}
	if resp.Status == http.StatusNotFound || resp.Status == http.StatusUnprocessableEntity {
		return rates{}, tool.Errorf(tool.NotFound, "%s does not know this pair; check the codes", resp.URL.Host)
	}
	if err := resp.Err(); err != nil {
		return rates{}, err
	}
	var reply struct {
		Date  string  `json:"date"`
		Base  string  `json:"base"`
		Quote string  `json:"quote"`
		Rate  float64 `json:"rate"`
	}
	if err := resp.JSON(&reply); err != nil {
		return rates{}, err
	}
	pair := rates{
		perUnit: map[string]float64{reply.Base: 1, reply.Quote: reply.Rate}, updated: reply.Date,
		source: "Frankfurter (https://frankfurter.dev)", expires: time.Now().Add(time.Hour),
	}
	if !pair.has(from, to) {
		return rates{}, tool.Errorf(tool.Unavailable, "%s sent no rate for this pair; try again later", resp.URL.Host)
	}
	return pair, nil
}
