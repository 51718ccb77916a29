package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"magpie/internal/secret"
)

// Security is the egress guard.
type Security struct {
	AllowPrivateNetworks bool          `key:"allow_private_networks" doc:"Let a model reach this machine and the local network."`
	AllowFakeIP          bool          `key:"allow_fake_ip" env:"MAGPIE_ALLOW_FAKE_IP" doc:"Switch on if Clash, mihomo or sing-box answers DNS here with fake addresses (198.18.x.x)."`
	AllowedDomains       []string      `key:"allowed_domains" doc:"If any are listed, only these and their subdomains."`
	BlockedDomains       []string      `key:"blocked_domains" default:"localhost,metadata.google.internal"`
	RequestTimeout       time.Duration `key:"request_timeout" default:"30"`
	MaxResponseBytes     int64         `key:"max_response_bytes" default:"10485760" range:"1024,1e10"`
	MaxRedirects         int           `key:"max_redirects" default:"5" range:"0,50"`
	UserAgent            string        `key:"user_agent" default:"Mozilla/5.0 (compatible; magpie)"`
}

// HTTPAPI is http_request.
type HTTPAPI struct {
	Enabled              bool  `key:"enabled" default:"true"`
	AllowPrivateNetworks *bool `key:"allow_private_networks" doc:"Empty follows security.allow_private_networks."`
}

// WebSearch is web_search and web_fetch.
type WebSearch struct {
	Enabled    bool          `key:"enabled" default:"true"`
	Provider   []string      `key:"provider" default:"duckduckgo,bing" doc:"Tried in order: duckduckgo, bing, searxng, or with a key tavily, brave, bocha, baidu."`
	APIKey     secret.String `key:"api_key" doc:"The key of the one listed provider that needs a key. With several, use their own sections."`
	BaseURL    string        `key:"base_url" fill:"SEARXNG_BASE_URL" doc:"The address of SearXNG."`
	MaxResults int           `key:"max_results" default:"8" range:"1,20"`
	Timeout    time.Duration `key:"timeout" default:"20" doc:"For each provider."`

	DuckDuckGo struct {
		BaseURL string `key:"base_url" default:"https://html.duckduckgo.com"`
		LiteURL string `key:"lite_url" default:"https://lite.duckduckgo.com"`
	} `key:"duckduckgo"`
	Bing struct {
		BaseURL string `key:"base_url" default:"https://www.bing.com"`
	} `key:"bing"`
	Tavily struct {
		APIKey  secret.String `key:"api_key" fill:"TAVILY_API_KEY@api.tavily.com"`
		BaseURL string        `key:"base_url" default:"https://api.tavily.com"`
	} `key:"tavily"`
	Brave struct {
		APIKey  secret.String `key:"api_key" fill:"BRAVE_API_KEY@api.search.brave.com"`
		BaseURL string        `key:"base_url" default:"https://api.search.brave.com"`
	} `key:"brave"`
	Bocha struct {
		APIKey  secret.String `key:"api_key" fill:"BOCHA_API_KEY@api.bochaai.com"`
		BaseURL string        `key:"base_url" default:"https://api.bochaai.com"`
	} `key:"bocha"`
	Baidu struct {
		APIKey  secret.String `key:"api_key" fill:"QIANFAN_API_KEY@qianfan.baidubce.com"`
		BaseURL string        `key:"base_url" default:"https://qianfan.baidubce.com"`
	} `key:"baidu"`

	// BingKeyIgnored is set when APIKey can only have been meant for Bing's retired API.
	BingKeyIgnored bool
}

func (w *WebSearch) finish(l *loader) {
	const section = "services.web_search."
	keys := map[string]*secret.String{"tavily": &w.Tavily.APIKey, "brave": &w.Brave.APIKey, "bocha": &w.Bocha.APIKey, "baidu": &w.Baidu.APIKey}
	var keyed []string
	for i, name := range w.Provider {
		name = strings.ToLower(name)
		w.Provider[i] = name
		if keys[name] != nil {
			keyed = append(keyed, name)
		} else if name != "duckduckgo" && name != "bing" && name != "searxng" {
			l.fail(section+"provider", "%q is not one of duckduckgo, bing, searxng, tavily, brave, bocha and baidu", name)
		}
	}
	if len(w.Provider) == 0 {
		l.fail(section+"provider", "needs at least one provider, such as duckduckgo")
	}

	// A key goes only to the service that it is certainly for.
	owner := ""
	switch {
	case w.APIKey == "":
	case strings.HasPrefix(w.APIKey.Reveal(), "tvly-"):
		owner = "tavily"
	case len(keyed) == 1:
		owner = keyed[0]
	case len(keyed) > 1:
		l.fail(section+"api_key", "could be for any of %s; move it to that provider's section, such as %s%s.api_key", strings.Join(keyed, ", "), section, keyed[0])
	case l.given(section+"provider") && slices.Contains(w.Provider, "bing"):
		w.BingKeyIgnored = true
		l.warn(section+"api_key", "is ignored: Bing's API is retired, so its result page is read instead")
	default:
		l.warn(section+"api_key", "is ignored: no listed provider takes a key")
	}
	if owner != "" && (*keys[owner] == "" || strings.HasPrefix(l.origin[section+owner+".api_key"], "$")) {
		*keys[owner] = w.APIKey
	}

	for _, name := range keyed {
		if *keys[name] == "" {
			l.warn(section+"provider", "%s has no key; set %s%s.api_key", name, section, name)
		}
	}
	if w.BaseURL != "" {
		l.needWebAddresses(section, map[string]string{"base_url": w.BaseURL})
	} else if slices.Contains(w.Provider, "searxng") {
		l.warn(section+"provider", "searxng has no address; set %sbase_url", section)
	}
	l.needWebAddresses(section, map[string]string{
		"duckduckgo.base_url": w.DuckDuckGo.BaseURL, "duckduckgo.lite_url": w.DuckDuckGo.LiteURL, "bing.base_url": w.Bing.BaseURL,
		"tavily.base_url": w.Tavily.BaseURL, "brave.base_url": w.Brave.BaseURL, "bocha.base_url": w.Bocha.BaseURL, "baidu.base_url": w.Baidu.BaseURL,
	})
}

// PublicAPIs is the weather, the time and exchange rates.
type PublicAPIs struct {
	Enabled         bool   `key:"enabled" default:"true"`
	WeatherLanguage string `key:"weather_language" default:"zh" doc:"Weather conditions are in Chinese for zh, and otherwise in English."`
	GeocodingURL    string `key:"geocoding_url" default:"https://geocoding-api.open-meteo.com"`
	ForecastURL     string `key:"forecast_url" default:"https://api.open-meteo.com"`
	ExchangeRateURL string `key:"exchange_rate_url" default:"https://open.er-api.com"`
	FrankfurterURL  string `key:"frankfurter_url" default:"https://api.frankfurter.dev" doc:"The second source of exchange rates."`
}

func (p *PublicAPIs) finish(l *loader) {
	l.needWebAddresses("services.public_apis.", map[string]string{
		"geocoding_url": p.GeocodingURL, "forecast_url": p.ForecastURL, "exchange_rate_url": p.ExchangeRateURL, "frankfurter_url": p.FrankfurterURL,
	})
}

// GitHub is the github_* tools.
type GitHub struct {
	Enabled    bool          `key:"enabled" default:"true"`
	Token      secret.String `key:"token" fill:"GITHUB_TOKEN@api.github.com"`
	BaseURL    string        `key:"base_url" default:"https://api.github.com"`
	AllowWrite bool          `key:"allow_write" doc:"Allow creating issues."`
	PerPage    int           `key:"per_page" default:"20" range:"1,100"`
}

func (g *GitHub) finish(l *loader) {
	l.needWebAddresses("services.github.", map[string]string{"base_url": g.BaseURL})
}

func (l *loader) needWebAddresses(section string, addresses map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(addresses)) {
		if !hasScheme(addresses[key], "http", "https") {
			l.fail(section+key, "must start with http:// or https://")
		}
	}
}
