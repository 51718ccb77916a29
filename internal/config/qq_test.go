package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestQQVariables(t *testing.T) {
	for variables, want := range map[string]string{
		"":                                       "  allowed",
		"QQ_BOT=1":                               "ws://127.0.0.1:3001  allowed",
		"ONEBOT_WS_URL=ws://n:1/?access_token=t": "ws://n:1/ t allowed",
		"NAPCAT_BASE_URL=http://n":               "http://n  allowed",
		"NAPCAT_BASE_URL=http://n QQ_MCP_ACCESS_TOKEN=t":                  "http://n  all",
		"NAPCAT_BASE_URL=http://n QQ_MCP_ACCESS_TOKEN=t QQ_REACH=allowed": "http://n  allowed",
		"ONEBOT_WS_URL=127.0.0.1:3001":                                    "such as ws://",
		"ONEBOT_LISTEN=:6199":                                             "needs qq.token",
		"ONEBOT_LISTEN=6199":                                              "a host and a port",
		"ONEBOT_LISTEN=:6199 ONEBOT_WS_URL=ws://n":                        "remove one",
		"QQ_ALLOWED_SENDERS=*":                                            "must be a number",
		"NAPCAT_TIMEOUT_SECONDS=0":                                        "at least",
		"AGENTS_MD=a.md QQ_GROUP_PERSONA=a.md":                            "groups must not see",
	} {
		env := map[string]string{"MAGPIE_HOME": t.TempDir()}
		for pair := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		cfg, err := Load(Source{LookupEnv: func(name string) (string, bool) { return env[name], env[name] != "" }})
		if err != nil && (strings.Contains(want, "allowed") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %s", variables, err, want)
		}
		if err == nil {
			if got := fmt.Sprint(cfg.QQ.URL, " ", cfg.QQ.Token.Reveal(), " ", cfg.QQ.Reach); got != want {
				t.Errorf("%s: got %q, want %q", variables, got, want)
			}
		}
	}
}
