package config

import (
	"path/filepath"
	"time"

	"magpie/internal/secret"
)

// LLM is an OpenAI-compatible chat model.
type LLM struct {
	BaseURL       string         `key:"base_url" default:"https://api.openai.com/v1" env:"LLM_BASE_URL"`
	APIKey        secret.String  `key:"api_key" env:"LLM_API_KEY" fill:"OPENAI_API_KEY@api.openai.com"`
	Model         string         `key:"model" env:"LLM_MODEL"`
	Vision        bool           `key:"vision" env:"LLM_VISION" doc:"Whether the model takes images."`
	ContextTokens int            `key:"context_tokens" default:"64000" env:"LLM_CONTEXT_TOKENS" range:"2000,10000000" doc:"How much of the model's context window to use."`
	MaxTokens     int            `key:"max_tokens" range:"0,1000000" doc:"The longest reply. 0 leaves it to the provider."`
	Timeout       time.Duration  `key:"timeout" default:"120" env:"LLM_TIMEOUT" doc:"How long the model may stay silent."`
	Extra         map[string]any `key:"extra" doc:"More members for each request." example:"temperature: 0.3\nenable_thinking: false"`
}

func (m *LLM) finish(l *loader) {
	if m.BaseURL != "" && !hasScheme(m.BaseURL, "http", "https") {
		l.fail("llm.base_url", "must be an address such as https://api.deepseek.com/v1")
	}
}

// The values of agent.kind.
const (
	AgentInbox   = "inbox"
	AgentBuiltin = "builtin"
	AgentACP     = "acp"
	AgentDSH     = "dsh"
	AgentFolder  = "folder"
)

// Agent is the assistant, and who handles the owner's QQ messages.
type Agent struct {
	Kind            string        `key:"kind" default:"inbox" env:"MAGPIE_AGENT_KIND" enum:"inbox,builtin,acp,dsh,folder" doc:"Who answers the owner on QQ: an MCP host that pulls (inbox), magpie's assistant (builtin), or another agent."`
	MaxSteps        int           `key:"max_steps" default:"20" range:"1,1000" doc:"The most requests to the model for one message."`
	MaxTokens       int           `key:"max_tokens" default:"1000000" range:"1000,1e9" doc:"The most tokens, over all those requests."`
	MaxTools        int           `key:"max_tools" default:"64" range:"2,128" doc:"With more tools than this, the model searches for them."`
	Memories        int           `key:"memories" default:"5" range:"0,50" doc:"The most memories put before the model with a message."`
	AutoApprove     []string      `key:"auto_approve" doc:"Tools that run without asking. * stands for anything, and ! excludes." example:"- reminder_cancel\n- 'github_*'"`
	ApprovalTimeout time.Duration `key:"approval_timeout" default:"300" doc:"How long a question waits. No answer means no."`
	AutoLearn       AutoLearn     `key:"auto_learn" doc:"After each answer, has the model pick out lasting facts and remembers them."`
	ACP             ACP           `key:"acp" doc:"For kind acp: an agent that speaks the Agent Client Protocol."`
	DSH             DSH           `key:"dsh" doc:"For kind dsh: DeepSeek Harness."`
	Folder          Path          `key:"folder" env:"MAGPIE_AGENT_FOLDER" doc:"Holds inbox/, outbox/ and stop.flag. For kind folder, empty is the config's folder; kind dsh uses one only if it is set."`
}

// AutoLearn has the keys of the AstrBot plugin's auto_learn.
type AutoLearn struct {
	Enabled              bool     `key:"enabled"`
	Model                string   `key:"model" doc:"Another model at llm.base_url. Empty is llm.model."`
	Tags                 []string `key:"tags" default:"auto-learned"`
	MinMessageChars      int      `key:"min_message_chars" default:"20" range:"0,1000000"`
	MaxConversationChars int      `key:"max_conversation_chars" default:"4000" range:"100,200000"`
	LearnInGroup         bool     `key:"learn_in_group" doc:"Learns from mentions in QQ groups too, into each group's own scope."`
	Prompt               string   `key:"prompt" doc:"Replaces the instructions on what to pick out. It may hold {conversation}."`
}

// ACP is an agent to spawn.
type ACP struct {
	Command string                   `key:"command"`
	Args    []string                 `key:"args"`
	Env     map[string]secret.String `key:"env" doc:"Its variables. It inherits none of magpie's secrets."`
	Dir     Path                     `key:"cwd" doc:"Where it works. Empty is workspace/ beside the config."`
	Timeout time.Duration            `key:"timeout" default:"30m" doc:"The longest that it may take over one message."`
}

// DSH is a running DeepSeek Harness.
type DSH struct {
	URL       secret.String `key:"url" default:"http://127.0.0.1:3080" env:"DSH_API_URL" doc:"The address that dsh web prints, with its token if it has one. Setting it selects kind dsh."`
	Titles    []string      `key:"titles" default:"上号,QQ,布卡" doc:"The session to wake is the newest with one of these in its title."`
	SessionID string        `key:"session_id" env:"DSH_SESSION_ID" doc:"The session to wake when no title matches."`
}

func (a *Agent) finish(l *loader) {
	if l.given("agent.dsh.url") && !l.given("agent.kind") {
		a.Kind = AgentDSH
	}
	if a.Kind == AgentFolder && a.Folder == "" {
		a.Folder = Path(l.cfg.Dir)
	}
	if a.ACP.Dir == "" {
		a.ACP.Dir = Path(filepath.Join(l.cfg.Dir, "workspace"))
	}
	switch {
	case a.Kind == AgentBuiltin && l.cfg.LLM.Model == "":
		l.fail("agent.kind", "builtin needs a model; set llm.model, or LLM_MODEL")
	case a.Kind == AgentACP && a.ACP.Command == "":
		l.fail("agent.kind", "acp needs agent.acp.command")
	case a.Kind == AgentACP && a.ACP.Timeout == 0:
		l.fail("agent.acp.timeout", "must be more than 0")
	case a.Kind == AgentDSH && !hasScheme(a.DSH.URL.Reveal(), "http", "https"):
		l.fail("agent.dsh.url", "must be an address such as http://127.0.0.1:3080")
	}
}
