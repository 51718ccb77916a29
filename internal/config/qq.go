package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"time"

	"magpie/internal/secret"
)

// QQ is the QQ account.
type QQ struct {
	Bot            int64   `key:"bot" env:"QQ_BOT" range:"0,1e15" doc:"The bot's QQ number. Any other account is refused."`
	AllowedSenders []int64 `key:"allowed_senders" env:"QQ_ALLOWED_SENDERS" range:"1,1e15" doc:"The owner's QQ numbers. Empty admits no one."`
	AllowedGroups  []int64 `key:"allowed_groups" env:"QQ_ALLOWED_GROUPS" range:"1,1e15" doc:"Groups in which a mention is answered. Empty allows those that an allowed sender invites the bot to."`

	URL         string        `key:"url" env:"ONEBOT_WS_URL,NAPCAT_BASE_URL" doc:"NapCat's WebSocket or HTTP server. Empty is ws://127.0.0.1:3001, unless listen is set."`
	Token       secret.String `key:"token" env:"NAPCAT_ACCESS_TOKEN,ONEBOT_ACCESS_TOKEN" doc:"The token in NapCat's network settings."`
	Listen      string        `key:"listen" env:"ONEBOT_LISTEN" doc:"The host:port for NapCat's reverse WebSocket or, with an http:// url, for its posted events."`
	ListenToken secret.String `key:"listen_token" env:"ONEBOT_LISTEN_TOKEN" doc:"The token that NapCat shows or signs with there. Empty is the same as token."`
	Timeout     time.Duration `key:"timeout" default:"30" env:"NAPCAT_TIMEOUT_SECONDS" doc:"How long to wait for NapCat."`

	Reach           string `key:"reach" default:"allowed" env:"QQ_REACH" enum:"allowed,all" doc:"The chats that tools may read and write: those of allowed senders and groups, or all."`
	AllowModeration bool   `key:"allow_moderation" env:"QQ_ALLOW_MODERATION" doc:"Let tools mute members and groups, and recall others' messages."`

	Persona      Path          `key:"persona" env:"AGENTS_MD" doc:"The owner's persona file. Empty is AGENTS.md beside the config or .env."`
	GroupPersona Path          `key:"group_persona" env:"QQ_GROUP_PERSONA" doc:"The persona file for groups, whose members can get it recited. Empty is GROUP.md beside the config or .env."`
	Greeting     string        `key:"greeting" default:"大家好！@我就可以提问。" doc:"Said in a group that an allowed sender brings the bot into."`
	MemberRate   int           `key:"member_rate" default:"5" range:"1,1e6" doc:"Answers a minute to one member."`
	GroupRate    int           `key:"group_rate" default:"20" range:"1,1e6" doc:"Answers a minute in one group."`
	GroupTimeout time.Duration `key:"group_timeout" default:"90" doc:"How long the model may take to answer a mention."`

	Pace       time.Duration `key:"pace" default:"1" doc:"The pause between two messages to a chat."`
	ClaimLease time.Duration `key:"claim_lease" default:"120" doc:"How long an HTTP client's claim on the inbox outlasts its last call."`
	KeepDays   float64       `key:"keep_days" default:"30" env:"QQ_KEEP_DAYS" range:"0,3650" doc:"How long messages are kept for search and as a group's context. 0 keeps none."`

	ListenGroups        []int64 `key:"listen_groups" env:"QQ_MCP_LISTEN_GROUPS" range:"1,1e15" doc:"With reach: all, keep messages only of these groups and the allowed ones."`
	MaxMessageChars     int     `key:"max_message_chars" default:"5000" env:"QQ_MCP_MAX_MESSAGE_CHARS" range:"1,100000" doc:"The longest text that qq_send_group_message and qq_send_private_message take."`
	DefaultHistoryCount int     `key:"default_history_count" default:"5" env:"QQ_MCP_DEFAULT_HISTORY_COUNT" range:"1,10000"`
	MaxHistoryCount     int     `key:"max_history_count" default:"1000" env:"QQ_MCP_MAX_HISTORY_COUNT" range:"1,10000"`
}

// Enabled reports whether QQ is set up.
func (q *QQ) Enabled() bool { return q.URL != "" || q.Listen != "" }

// PersonaFiles lists the files that tell a model who it is. No tool may write them.
func (c *Config) PersonaFiles() []string {
	return []string{string(c.QQ.Persona), string(c.QQ.GroupPersona)}
}

// ReadPersona reads the owner's persona as it is now. Without a file, the error is [fs.ErrNotExist].
func (q *QQ) ReadPersona() (string, error) {
	if _, err := os.Stat(string(q.Persona)); err != nil {
		return "", err
	}
	return readText(string(q.Persona))
}

// ReadGroupPersona reads the groups' persona as it is now, which is empty without a file.
func (q *QQ) ReadGroupPersona() (string, error) {
	group, err := os.Stat(string(q.GroupPersona))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if owner, err := os.Stat(string(q.Persona)); err == nil && os.SameFile(owner, group) {
		return "", errors.New("qq.group_persona is the owner's own persona file, which groups must not see")
	}
	return readText(string(q.GroupPersona))
}

func (q *QQ) finish(l *loader) {
	q.Persona, q.GroupPersona = cmp.Or(q.Persona, l.beside("AGENTS.md")), cmp.Or(q.GroupPersona, l.beside("GROUP.md"))
	if q.Persona == q.GroupPersona {
		l.fail("qq.group_persona", "is the owner's own persona file, which groups must not see; give them another")
	}
	anyoneNamed := q.Bot != 0 || len(q.AllowedSenders)+len(q.AllowedGroups) > 0
	if anyoneNamed && !q.Enabled() {
		q.URL = "ws://127.0.0.1:3001"
	}
	// QQ-MCP-Server has no allow-lists, so its variables alone mean every chat.
	if l.origin["qq.url"] == "$NAPCAT_BASE_URL" && l.origin["server.auth_token"] == "$QQ_MCP_ACCESS_TOKEN" && !anyoneNamed && !l.given("qq.reach") {
		q.Reach = "all"
	}
	for key, duration := range map[string]time.Duration{"qq.timeout": q.Timeout, "qq.group_timeout": q.GroupTimeout, "qq.claim_lease": q.ClaimLease} {
		if duration < 100*time.Millisecond {
			l.fail(key, "must be at least 0.1 seconds")
		}
	}
	q.finishAddresses(l)
}

func (q *QQ) finishAddresses(l *loader) {
	if address, err := url.Parse(q.URL); q.URL != "" && (err != nil || !hasScheme(q.URL, "ws", "wss", "http", "https")) {
		l.fail("qq.url", "must be an address such as ws://127.0.0.1:3001 or http://127.0.0.1:3000")
	} else if query := address.Query(); query.Has("access_token") { // as a setting of its own it is kept out of logs
		q.Token = secret.String(query.Get("access_token"))
		query.Del("access_token")
		address.RawQuery = query.Encode()
		q.URL = address.String()
	}
	q.ListenToken = cmp.Or(q.ListenToken, q.Token)
	switch _, _, err := net.SplitHostPort(q.Listen); {
	case q.Listen == "":
	case err != nil || hasScheme(q.Listen, "ws", "http"):
		l.fail("qq.listen", "must be a host and a port, such as 127.0.0.1:6199")
	case hasScheme(q.URL, "ws", "wss"):
		l.fail("qq.listen", "is of no use beside a ws:// address in qq.url, which brings the events; remove one of them")
	case q.ListenToken == "":
		l.fail("qq.listen", "needs qq.token, or anyone who reaches that port could speak as the owner; set the same token in NapCat")
	}
}
