// Package console is the owner's front door in a browser, and Prometheus's.
//
// Pages are rendered here, by html/template, so that text from elsewhere stays text. They all lie
// in one folder and link to each other relatively, which lets a proxy show them under any prefix.
// A GET changes nothing. A POST answers with a fragment, which assets/console.js puts in place.
package console

import (
	"cmp"
	"context"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/agent"
	"magpie/internal/bridge"
	"magpie/internal/catalog"
	"magpie/internal/config"
	"magpie/internal/gateway"
	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tools/knowledge"
)

// Running is the parts of magpie, which a reload may replace.
type Running interface {
	Config() *config.Config
	Gateway() *gateway.Gateway
	Knowledge() (*knowledge.Service, error)
	QQ() *bridge.Bridge
	Assistant() *agent.Agent
	OwnerToken(context.Context) (token secret.String, made bool, err error)
	Redact(string) string
}

// Editor changes the config file, and applies the change before it returns.
type Editor interface {
	// AddServers may add some of the pasted servers and fail for others.
	AddServers(ctx context.Context, pasted, name string) (added []string, err error)
	SwitchServer(ctx context.Context, name string, on bool) error
	RemoveServer(ctx context.Context, name string) error
	AllowSender(ctx context.Context, number int64, allow bool) error
}

// Options connects the console to the rest of the program.
type Options struct {
	Running
	Editor  Editor
	Hosts   Hosts
	Store   *store.Store
	Catalog *catalog.Catalog
	Log     *slog.Logger
	Version string
	// Doctor tries every part for real.
	Doctor func(context.Context) []Finding
	// Audit is told of the actions that are not calls of a tool.
	Audit func(store.AuditedCall)
}

// Console serves the pages.
type Console struct {
	Options
	handler   http.Handler
	templates map[language]func() *template.Template
	lastTally atomic.Pointer[tally]
}

// via is the console's name in the audit trail, and that of its conversation with the assistant.
const via = "console"

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// baseHeader is where the script says at what address the browser sees the console. No other
	// site's page can send it, since the console grants no preflight.
	baseHeader = "Console-Base"
)

// New returns a console.
func New(opts Options) *Console {
	c := &Console{Options: opts, templates: map[language]func() *template.Template{}}
	for _, lang := range []language{english, chinese} {
		c.templates[lang] = sync.OnceValue(func() *template.Template { return c.parse(lang) })
	}
	c.handler = http.NewCrossOriginProtection().Handler(c.routes())
	return c
}

func (c *Console) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Nothing is here. MCP is served at "+c.Config().Server.StreamableHTTPPath+", and the console at /.", http.StatusNotFound)
	})
	mux.Handle("GET /signin", c.open(c.signInPage))
	mux.Handle("POST /signin", c.open(c.signIn))
	for pattern, handle := range map[string]handler{
		"POST /signout": c.signOut,

		"GET /{$}":           c.overview,
		"POST /check":        c.check,
		"POST /hosts/reveal": c.audited(c.revealEntry),

		"GET /tools":      c.tools,
		"POST /tools/run": c.runTool,

		"GET /servers":          c.servers,
		"POST /servers/add":     c.audited(c.addServers),
		"POST /servers/switch":  c.audited(c.switchServer),
		"POST /servers/restart": c.audited(c.restartServer),
		"POST /servers/remove":  c.audited(c.removeServer),
		"POST /servers/reveal":  c.audited(c.revealServer),

		"GET /memory":         c.memory,
		"GET /memory/facets":  c.countFacets,
		"GET /document":       c.document,
		"GET /memory/export":  c.audited(c.export),
		"POST /memory/add":    c.remember,
		"POST /memory/delete": c.deleteDocument,
		"POST /memory/edit":   c.audited(c.editDocument),
		"POST /memory/upload": c.audited(c.upload),
		"POST /memory/erase":  c.audited(c.erase),

		"GET /qq":         c.qq,
		"POST /qq/sender": c.audited(c.allowSender),
		"POST /qq/group":  c.allowGroup,

		"GET /chat":         c.chat,
		"POST /chat/send":   c.send,
		"POST /chat/decide": c.decide,
		"POST /chat/reset":  c.resetChat,

		"GET /activity": c.activity,
	} {
		mux.Handle(pattern, c.open(c.signedIn(handle)))
	}
	return mux
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	// Over plain HTTP the origin is compared with Host, which a proxy may have replaced.
	if base, err := url.Parse(r.Header.Get(baseHeader)); err == nil && base.Host != "" {
		r = r.WithContext(r.Context())
		r.Host = base.Host
	}
	c.handler.ServeHTTP(w, r)
}

// handler answers a visit, or leaves that to [Console.open] by returning an error.
type handler func(*visit) error

// open is a handler that anyone may reach.
func (c *Console) open(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w, language: languageOf(r), console: c}
		err := r.ParseForm()
		if err != nil {
			err = tool.Errorf(tool.Invalid, "%s", v.say("The form is malformed, or larger than 10 MB.", "表单格式有误，或超过了 10 MB。"))
		} else {
			err = handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

// audited puts an action in the audit trail, under its path and with what it acts on.
func (c *Console) audited(handle handler) handler {
	return func(v *visit) error {
		record := store.AuditedCall{At: time.Now(), Caller: owner().Name, Via: via, Tool: v.URL.Path[1:], Outcome: store.Succeeded}
		record.Note, _ = text.Cut(cmp.Or(v.field("name"), v.field("host"), v.field("number"), v.field("id"), v.field("scope")), 100)
		err := handle(v)
		if record.Micros = time.Since(record.At).Microseconds(); err != nil {
			record.Outcome = string(tool.CodeOf(err))
		}
		c.Audit(record)
		return err
	}
}

func owner() tool.Caller { return tool.Owner(via) }

// use calls one of magpie's own tools.
func use[Out any](v *visit, name string, args map[string]any) (out Out, err error) {
	err = agent.Use(v.Context(), v.console.Catalog, owner(), name, args, &out)
	return out, err
}
