//go:build integration

package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/textproto"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"magpie/internal/config"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/secret"
	"magpie/internal/testenv"
)

// proofSettings is a config, by dotted keys.
type proofSettings map[string]any

// plant fills every secret setting that has no value yet, and points every address at service.
func (s proofSettings) plant(typ reflect.Type, key, service string) {
	switch _, given := s[key]; {
	case given:
	case typ == reflect.TypeFor[secret.String]():
		s[key] = planted(key)
	case typ.Kind() == reflect.String && strings.HasSuffix(key, "_url"):
		s[key] = service
	case typ.Kind() == reflect.Map:
		s.plant(typ.Elem(), key+".entry", service)
	case typ.Kind() == reflect.Struct:
		for field := range typ.Fields() {
			if name := field.Tag.Get("key"); name != "" {
				s.plant(field.Type, strings.TrimPrefix(key+"."+name, "."), service)
			}
		}
	}
}

func (s proofSettings) String() string {
	root := map[string]any{}
	for key, value := range s {
		section, names := root, strings.Split(key, ".")
		for _, name := range names[:len(names)-1] {
			if section[name] == nil {
				section[name] = map[string]any{}
			}
			section = section[name].(map[string]any)
		}
		section[names[len(names)-1]] = value
	}
	text, _ := json.Marshal(root)
	return string(text)
}

// proofEcho is every service at once. It refuses each request, and quotes what it was shown.
type proofEcho struct {
	mu    sync.Mutex
	heard strings.Builder
}

func (e *proofEcho) note(text string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.heard.WriteString(text)
	return text
}

func (e *proofEcho) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	shown := []string{r.URL.String()}
	for _, name := range []string{"Authorization", "X-Subscription-Token", "X-Api-Key"} {
		shown = append(shown, r.Header.Get(name))
	}
	user, password, _ := r.BasicAuth()
	quote := e.note(fmt.Sprint("echoed ", shown, user, " ", password))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, `{"error":{"message":%[1]q},"message":%[1]q,"msg":%[1]q,"detail":{"error":%[1]q}}`, quote)
}

// mail serves as much of IMAP or SMTP as it takes to be told the password.
func (e *proofEcho) mail(t *testing.T, greeting string) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				lines := textproto.NewConn(conn)
				for reply := greeting; lines.PrintfLine("%s", reply) == nil; {
					line, err := lines.ReadLine()
					if err != nil {
						return
					}
					verb, rest, _ := strings.Cut(line, " ")
					decoded, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(rest, "PLAIN "))
					switch {
					case verb == "EHLO":
						reply = "250-hello\r\n250 AUTH PLAIN"
					case strings.HasPrefix(greeting, "220"):
						reply = e.note(fmt.Sprintf("535 echoed %q", decoded))
					default:
						reply = e.note(verb + " NO echoed " + rest)
					}
				}
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func proofPlanted(t *testing.T, echo *proofEcho, napcat *onebottest.NapCat) proofSettings {
	service := httptest.NewServer(echo)
	t.Cleanup(service.Close)
	host := service.Listener.Addr().String()
	blurt := `env >&2; echo "$@" >&2; exit 1`
	s := proofSettings{
		"server.log_level": "DEBUG", "server.audit_arguments": true, "server.tokens.entry.tools": "*",
		"services.web_search.provider":         "tavily,brave,bocha,baidu,searxng",
		"services.web_search.base_url":         "http://user:" + planted("searxng") + "@" + host,
		"services.web_search.api_key":          "tvly-" + planted("services.web_search.api_key"),
		"services.knowledge.embedding.enabled": true,
		"services.mail.enabled":                true, "services.mail.username": "me@example.com",
		"services.mail.imap_host": "127.0.0.1", "services.mail.imap_ssl": false, "services.mail.imap_port": echo.mail(t, "* OK [CAPABILITY IMAP4rev1] hello"),
		"services.mail.smtp_host": "127.0.0.1", "services.mail.smtp_ssl": false, "services.mail.smtp_port": echo.mail(t, "220 hello"),
		"llm.model": "any",
		"qq.url":    napcat.WSURL(), "qq.token": onebottest.Token, "qq.pace": 0,
		"qq.allowed_senders": []any{int64(onebottest.Owner)}, "qq.allowed_groups": []any{int64(onebottest.Group)},
		"agent.kind": "builtin", "agent.acp.command": "sh", "agent.acp.args": []string{"-c", blurt},
		"agent.dsh.url":            service.URL + "/?token=" + planted("agent.dsh.url"),
		"gateway.xiaozhi.endpoint": "ws://" + host + "/?token=" + planted("gateway.xiaozhi.endpoint"),
		"storage.url":              "",
		"mcpServers": map[string]any{
			"keyed":  map[string]any{"url": service.URL, "apiKey": planted("apiKey"), "headers": map[string]any{"X-Api-Key": planted("headers")}},
			"query":  map[string]any{"url": service.URL + "/mcp?key=" + planted("query")},
			"path":   map[string]any{"url": service.URL + "/" + planted("in.the.path") + "/sse"},
			"user":   map[string]any{"url": "http://" + planted("user") + "@" + host},
			"signin": map[string]any{"url": service.URL, "oauth": map[string]any{"client_id": "id", "client_secret": planted("client_secret")}},
			"program": map[string]any{
				"command": "sh", "env": map[string]any{"API_KEY": planted("env")},
				"args": []string{"-c", blurt, "sh", "--api-key", planted("args"), "postgres://u:" + planted("dsn") + "@" + host},
			},
		},
	}
	s.plant(reflect.TypeFor[config.Config](), "", service.URL)
	return s
}

func TestProofNoSecretIsEverShown(t *testing.T) {
	t.Parallel()
	echo, napcat := &proofEcho{}, watchedNapCat(t)
	all := proofPlanted(t, echo, napcat)
	inspect := func(place, text, want string) {
		t.Helper()
		noSecret(t, place, text)
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q, so it proves nothing: %.1000s", place, want, text)
		}
	}
	home := func(changes proofSettings) proofHome {
		settings := maps.Clone(all)
		maps.Copy(settings, changes)
		return proofNewHome(t, testenv.Magpie(t), settings.String())
	}

	h := home(nil)
	inspect("--check-config", h.run("--check-config"), secret.Mask)
	inspect("doctor", h.run("doctor"), "echoed")
	inspect("chat", h.run("chat", "-p", "hello"), "echoed")
	database := fmt.Sprintf("postgres://u:%s@127.0.0.1:%d/d", planted("storage.url"), testenv.FreePort(t))
	inspect("a command without its database", home(proofSettings{"storage.url": database}).run("kb", "list"), "PostgreSQL")

	s := h.serve(planted("server.auth_token"))
	napcat.AwaitLink()
	napcat.Mention(onebottest.Group, onebottest.Member, "hello")
	napcat.Say(onebottest.Owner, "hello")
	napcat.AwaitSent(1)
	for _, token := range []string{"server.auth_token", "server.tokens.entry.token"} {
		caller := s
		caller.token = planted(token)
		for _, c := range [][3]string{
			{"web_search", `{"query":"a"}`, "tavily"},
			{"github_get_repo", `{"owner":"a","repo":"b"}`, "GitHub"},
			{"kb_remember", `{"content":"a magpie"}`, "doc_id"},
			{"kb_search", `{"query":"magpie"}`, "magpie"},
			{"kb_stats", `{}`, "chunks"},
			{"mail_list", `{}`, "echoed"},
			{"mail_send", `{"to":"a@example.com","subject":"a","body":"b"}`, "echoed"},
			{"mcp_list_servers", `{}`, "program"},
			{"mcp_call_tool", `{"server":"program","name":"a"}`, ""},
			{"qq_status", `{}`, ""},
			{"fs_read", `{"path":"../../config.yaml"}`, "DENIED"},
			{"get_time", fmt.Sprintf(`{"timezone":%q}`, planted("llm.api_key")), "INVALID"},
		} {
			text, _ := caller.call(c[0], c[1])
			inspect(c[0]+" with "+token, text, c[2])
		}
	}
	inspect("/metrics", s.request("GET", "/metrics", ""), "web_search")
	inspect("/health", s.request("GET", "/health", ""), "version")
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	s.read(browser.PostForm(s.url+"/signin", url.Values{"token": {s.token}}))
	for page := range strings.FieldsSeq("/ /tools /servers /memory /qq /chat /activity") {
		inspect("the console's "+page, s.read(browser.Get(s.url+page)), "signout")
	}
	inspect("the log", s.stop(os.Interrupt), "echoed")

	for _, kind := range []string{"acp", "dsh"} {
		before := len(napcat.Sent())
		onebottest.Await(t, "the last link to close", func() bool { return napcat.Links() == 0 })
		other := home(proofSettings{"agent.kind": kind}).serve(s.token)
		napcat.AwaitLink()
		onebottest.Await(t, "QQ", func() bool { text, _ := other.call("qq_status", "{}"); return strings.Contains(text, `"online"`) })
		napcat.Say(onebottest.Owner, "hello "+kind)
		napcat.AwaitSent(before + 1)
		inspect("the log with "+kind, other.stop(os.Interrupt), "")
	}
	inspect("QQ", fmt.Sprint(napcat.Sent()), "echoed")

	// The audit trail, conversations and reasons for silence are all in these files.
	inspect("the data folder", string(storedIn(h.dir)), `{"timezone":"***"}`)

	for key := range strings.FieldsSeq("llm.api_key services.github.token services.mail.password services.knowledge.embedding.api_key services.web_search.brave.api_key apiKey query") {
		echo.mu.Lock()
		if !strings.Contains(echo.heard.String(), planted(key)) {
			t.Errorf("%s never reached its service", key)
		}
		echo.mu.Unlock()
	}
}
