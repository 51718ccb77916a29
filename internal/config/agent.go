package config

import "magpie/internal/secret"

// LLM is an OpenAI-compatible chat model.
type LLM struct {
	BaseURL string        `key:"base_url" default:"https://api.openai.com/v1" env:"LLM_BASE_URL"`
	APIKey  secret.String `key:"api_key" env:"LLM_API_KEY" fill:"OPENAI_API_KEY@api.openai.com"`
	Model   string        `key:"model" env:"LLM_MODEL"`
}

// Agent is the assistant.
type Agent struct {
	Kind string `key:"kind" default:"inbox" enum:"inbox,builtin,acp,dsh,folder"`
}
