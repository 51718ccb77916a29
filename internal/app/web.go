package app

import (
	"cmp"
	"slices"

	"magpie/internal/config"
	"magpie/internal/egress"
	"magpie/internal/tool"
	"magpie/internal/tools/clock"
	"magpie/internal/tools/currency"
	"magpie/internal/tools/github"
	"magpie/internal/tools/weather"
	"magpie/internal/tools/web"
)

// webPart is for the features that are wired after this one. They read it while they are
// wired, and never from a running call: a reload replaces it.
type webPart struct {
	// fetcher gives the title and text at an address that a model supplies.
	fetcher *web.Fetcher
}

func (a *App) webTools(cfg *config.Config) []tool.Tool {
	security, services := cfg.Security, cfg.Services
	policy := egress.Policy{
		AllowPrivate: security.AllowPrivateNetworks, AllowFakeIP: security.AllowFakeIP,
		AllowedDomains: security.AllowedDomains, BlockedDomains: security.BlockedDomains,
	}
	limits := egress.Limits{
		Timeout: security.RequestTimeout, MaxBytes: security.MaxResponseBytes,
		MaxRedirects: cmp.Or(security.MaxRedirects, -1), UserAgent: security.UserAgent,
	}
	a.web.fetcher = web.NewFetcher(egress.Guarded(policy, limits), decoder(cfg))

	policy.PrivateSetting = "services.http_api.allow_private_networks"
	if own := services.HTTPAPI.AllowPrivateNetworks; own != nil {
		policy.AllowPrivate = *own
	}
	request := web.RequestTool(egress.Guarded(policy, limits), decoder(cfg))

	// A low limit that is meant for strangers' pages must not break the owner's services.
	limits.MaxBytes, limits.MaxRedirects = max(limits.MaxBytes, 10<<20), 0
	trusted := egress.Trusted(limits)
	limits.Timeout = services.WebSearch.Timeout
	searcher := web.NewSearcher(egress.Trusted(limits), searchOptions(services.WebSearch))

	var tools []tool.Tool
	offer := func(on bool, setting string, family ...tool.Tool) {
		for _, t := range family {
			if !on {
				t.Off = setting
			}
			tools = append(tools, t)
		}
	}
	public, gh := services.PublicAPIs, services.GitHub
	offer(services.HTTPAPI.Enabled, "services.http_api.enabled", request)
	offer(services.WebSearch.Enabled, "services.web_search.enabled", searcher.Tool(), a.web.fetcher.Tool())
	offer(public.Enabled, "services.public_apis.enabled", slices.Concat(
		weather.New(trusted, weather.Options{GeocodingURL: public.GeocodingURL, ForecastURL: public.ForecastURL, Language: public.WeatherLanguage}).Tools(),
		clock.Tools(cfg.Location),
		currency.New(trusted, currency.Options{ExchangeRateURL: public.ExchangeRateURL, FrankfurterURL: public.FrankfurterURL}).Tools(),
	)...)
	offer(gh.Enabled, "services.github.enabled", github.New(trusted, github.Options{
		BaseURL: gh.BaseURL, Token: gh.Token, AllowWrite: gh.AllowWrite, PerPage: gh.PerPage, Decoder: decoder(cfg), Location: cfg.Location,
	}).Tools()...)
	return tools
}

func searchOptions(s config.WebSearch) web.SearchOptions {
	return web.SearchOptions{
		Order: s.Provider, MaxResults: s.MaxResults, Timeout: s.Timeout, BingKeyIgnored: s.BingKeyIgnored,
		Endpoints: map[string]web.Endpoint{
			"duckduckgo":       {URL: s.DuckDuckGo.BaseURL},
			web.DuckDuckGoLite: {URL: s.DuckDuckGo.LiteURL},
			"bing":             {URL: s.Bing.BaseURL},
			"searxng":          {URL: s.BaseURL},
			"tavily":           {URL: s.Tavily.BaseURL, Key: s.Tavily.APIKey},
			"brave":            {URL: s.Brave.BaseURL, Key: s.Brave.APIKey},
			"bocha":            {URL: s.Bocha.BaseURL, Key: s.Bocha.APIKey},
			"baidu":            {URL: s.Baidu.BaseURL, Key: s.Baidu.APIKey},
		},
	}
}
