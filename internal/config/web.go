package config

import (
	"time"

	"magpie/internal/secret"
)

// Security is the egress guard.
type Security struct {
	AllowPrivateNetworks bool          `key:"allow_private_networks" doc:"Let a model reach this machine and the local network."`
	AllowedDomains       []string      `key:"allowed_domains" doc:"If any are listed, only these and their subdomains."`
	BlockedDomains       []string      `key:"blocked_domains" default:"localhost,metadata.google.internal"`
	RequestTimeout       time.Duration `key:"request_timeout" default:"30"`
	MaxResponseBytes     int64         `key:"max_response_bytes" default:"10485760" range:"1024,1e10"`
	MaxRedirects         int           `key:"max_redirects" default:"5" range:"0,50"`
	UserAgent            string        `key:"user_agent" default:"magpie"`
}

// HTTPAPI is http_request.
type HTTPAPI struct {
	Enabled              bool  `key:"enabled" default:"true"`
	AllowPrivateNetworks *bool `key:"allow_private_networks" doc:"Empty follows security.allow_private_networks."`
}

// WebSearch is web_search and web_fetch.
type WebSearch struct {
	Enabled    bool          `key:"enabled" default:"true"`
	Provider   []string      `key:"provider" default:"duckduckgo"`
	APIKey     secret.String `key:"api_key"`
	BaseURL    string        `key:"base_url" fill:"SEARXNG_BASE_URL"`
	MaxResults int           `key:"max_results" default:"8" range:"1,20"`
	Timeout    time.Duration `key:"timeout" default:"20"`
}

// PublicAPIs is the weather, the time and exchange rates.
type PublicAPIs struct {
	Enabled         bool   `key:"enabled" default:"true"`
	WeatherLanguage string `key:"weather_language" default:"zh"`
}

// GitHub is the github_* tools.
type GitHub struct {
	Enabled    bool          `key:"enabled" default:"true"`
	Token      secret.String `key:"token" fill:"GITHUB_TOKEN@api.github.com"`
	BaseURL    string        `key:"base_url" default:"https://api.github.com"`
	AllowWrite bool          `key:"allow_write" doc:"Allow creating issues."`
	PerPage    int           `key:"per_page" default:"20" range:"1,100"`
}
