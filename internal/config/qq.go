package config

// QQ is the QQ account.
type QQ struct {
	Bot            int64   `key:"bot" env:"QQ_BOT" doc:"The bot's QQ number."`
	AllowedSenders []int64 `key:"allowed_senders" env:"QQ_ALLOWED_SENDERS" doc:"The owner's QQ numbers. Empty admits no one."`
	Persona        Path    `key:"persona" env:"AGENTS_MD" doc:"The owner's persona file. Empty is AGENTS.md beside the config or .env."`
}

// PersonaFiles lists the files that tell a model who it is. No tool may write them.
func (c *Config) PersonaFiles() []string { return []string{string(c.QQ.Persona)} }

func (q *QQ) finish(l *loader) {
	if q.Persona == "" {
		q.Persona = l.beside("AGENTS.md")
	}
}
