package console

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"magpie/internal/bridge"
	"magpie/internal/gateway"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Meter counts the calls of this process for Prometheus.
type Meter struct {
	known func(tool string) bool
	set   *metrics.Set

	mu     sync.RWMutex // guards series
	series map[labels]series
}

type labels struct{ tool, caller, outcome string }

type series struct {
	calls   *metrics.Counter
	seconds *metrics.PrometheusHistogram
}

// NewMeter returns a meter. Tools that are not known share one label, or any caller could make
// series without end.
func NewMeter(known func(tool string) bool) *Meter {
	return &Meter{known: known, set: metrics.NewSet(), series: map[labels]series{}}
}

// Observe counts a call.
func (m *Meter) Observe(call store.AuditedCall) {
	key := labels{call.Tool, call.Caller, call.Outcome}
	if call.Outcome != store.Succeeded && !m.known(call.Tool) {
		key.tool = "(unknown)"
	}
	m.mu.RLock()
	s, exists := m.series[key]
	m.mu.RUnlock()
	if !exists {
		s = series{
			m.set.GetOrCreateCounter(named("magpie_tool_calls_total", "tool", key.tool, "caller", key.caller, "outcome", key.outcome)),
			m.set.GetOrCreatePrometheusHistogramExt(named("magpie_tool_call_duration_seconds", "tool", key.tool), []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60}),
		}
		m.mu.Lock()
		m.series[key] = s
		m.mu.Unlock()
	}
	s.calls.Inc()
	s.seconds.Update(float64(call.Micros) / 1e6)
}

// named writes the name of a series. Pairs are the names and values of its labels.
func named(metric string, pairs ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var written []string
	for i := 0; i < len(pairs); i += 2 {
		written = append(written, pairs[i]+`="`+escape.Replace(strings.ToValidUTF8(pairs[i+1], "?"))+`"`)
	}
	return metric + "{" + strings.Join(written, ",") + "}"
}

// Metrics serves Prometheus, which shows the owner's token in a header.
func (c *Console) Metrics(meter *Meter, authenticate func(*http.Request) (tool.Caller, bool)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if caller, _ := authenticate(r); !caller.Owner {
			w.Header().Set("WWW-Authenticate", `Bearer realm="magpie"`)
			http.Error(w, `Send magpie's main token in the header "Authorization: Bearer TOKEN".`, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		metrics.ExposeMetadata(true)
		meter.set.WritePrometheus(w)
		c.writeGauges(w, r)
		metrics.WriteProcessMetrics(w)
	}
}

func (c *Console) writeGauges(w io.Writer, r *http.Request) {
	set := metrics.NewSet()
	gauge := func(name string, value int64) { set.GetOrCreateGauge(name, nil).Set(float64(value)) }
	flag := func(name string, on bool) {
		if gauge(name, 0); on {
			gauge(name, 1)
		}
	}
	gauge(named("magpie_build_info", "version", c.Version), 1)
	gauge("magpie_tools", int64(len(c.Catalog.List(owner()))))
	for _, s := range c.Gateway().Status() {
		flag(named("magpie_upstream_up", "server", s.Name), s.State == gateway.Connected)
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	flag("magpie_storage_up", c.Store.Ping(ctx) == nil)
	if status, err := c.QQ().Status(ctx); err == nil && status.State != bridge.Off {
		flag("magpie_qq_online", status.State == onebot.Online)
		if summary, err := c.QQ().Inbox.Summary(ctx); err == nil {
			gauge("magpie_qq_inbox_messages", summary.Unhandled)
		}
		if queued, err := c.QQ().Queued(ctx); err == nil {
			gauge("magpie_qq_outbox_actions", queued)
		}
	}
	set.WritePrometheus(w)
}
