package currency

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"magpie/internal/egress"
	"magpie/internal/testenv"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

type sources struct {
	tooltest.Box
	service               *Service
	first                 atomic.Pointer[testenv.Reply]
	firstCalls, nextCalls atomic.Int32
}

func newSources(t *testing.T, first, second testenv.Reply) *sources {
	s := &sources{}
	s.first.Store(&first)
	mux := http.NewServeMux()
	mux.HandleFunc("/v6/latest/USD", func(w http.ResponseWriter, r *http.Request) { s.firstCalls.Add(1); s.first.Load().ServeHTTP(w, r) })
	mux.HandleFunc("/v2/rate/EUR/USD", func(w http.ResponseWriter, r *http.Request) { s.nextCalls.Add(1); second.ServeHTTP(w, r) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.service = New(egress.Trusted(egress.Limits{}), Options{server.URL, server.URL})
	s.Box = tooltest.New(t, s.service.Tools())
	return s
}

func (s *sources) convert(amount float64, from, to string) (out convertOut) {
	s.T.Helper()
	s.Into(&out, "convert_currency", convertIn{amount, from, to})
	return out
}

func table() testenv.Reply {
	return testenv.Replying(200, `{"result":"success","time_last_update_unix":1733529751,"rates":{"USD":1,"CNY":7.25,"JPY":150,"VND":25000}}`)
}

func TestOneRequestServesEveryPair(t *testing.T) {
	s := newSources(t, table(), testenv.Reply{})
	for in, want := range map[convertIn]float64{
		{100, "usd", "人民币"}: 725, {725, " RMB", "美元"}: 100, {1, "日元", "CNY"}: 0.0483, {1, "VND", "$"}: 0.00004, {0, "CNY", "CNY"}: 0,
	} {
		if out := s.convert(in.Amount, in.From, in.To); out.Converted != want || out.Updated != "2024-12-07T00:02:31Z" || out.Note != "" {
			t.Errorf("%v: got %+v, want %v", in, out, want)
		}
	}
	for _, code := range []string{"XYZ", "¥", "../", ""} {
		if message := s.Fail(tool.Invalid, "convert_currency", convertIn{1, "USD", code}); !strings.Contains(message, `"`+code+`"`) {
			t.Error(message)
		}
	}
	if n := s.firstCalls.Load(); n != 1 {
		t.Errorf("%d requests", n)
	}
}

func TestSecondSource(t *testing.T) {
	s := newSources(t, testenv.Replying(429, ""), testenv.Replying(200, `{"date":"2026-03-25","base":"EUR","quote":"USD","rate":1.25}`))
	for range 2 {
		if out := s.convert(2, "欧元", "USD"); out.Converted != 2.5 || out.Updated != "2026-03-25" || !strings.Contains(out.Source, "Frankfurter") {
			t.Errorf("got %+v", out)
		}
	}
	if s.firstCalls.Load() != 1 || s.nextCalls.Load() != 1 {
		t.Errorf("%d and %d requests", s.firstCalls.Load(), s.nextCalls.Load())
	}
	if message := s.Fail(tool.Unavailable, "convert_currency", convertIn{1, "USD", "CNY"}); !strings.Contains(message, "429") {
		t.Error(message)
	}
}

func TestAnExpiredRateIsTheLastResort(t *testing.T) {
	s := newSources(t, table(), testenv.Reply{})
	s.convert(1, "USD", "CNY")
	expired := s.service.cache.rates[allCurrencies]
	expired.expires = time.Now().Add(-time.Minute)
	s.service.cache.rates[allCurrencies] = expired
	s.first.Store(new(testenv.Replying(503, "")))
	if out := s.convert(1, "USD", "CNY"); out.Rate != 7.25 || !strings.Contains(out.Note, "last rate known") {
		t.Errorf("got %+v", out)
	}
	s.first.Store(new(testenv.Replying(200, `{"rates":{"USD":1,"CNY":7}}`)))
	if out := s.convert(1, "USD", "CNY"); out.Rate != 7 || out.Note != "" {
		t.Errorf("got %+v", out)
	}
}

func TestSampleReplies(t *testing.T) {
	frankfurter := testenv.SampleReply(t, "frankfurter-v2-ok")
	s := newSources(t, testenv.SampleReply(t, "er-api-ok"), frankfurter)
	if a, b := s.convert(100, "USD", "CNY"), s.convert(100, "EUR", "USD"); a.Converted != 725 || b.Converted != 115.68 {
		t.Errorf("got %+v and %+v", a, b)
	}
	s = newSources(t, testenv.SampleReply(t, "er-api-bad-code"), frankfurter)
	if message := s.Fail(tool.Unavailable, "convert_currency", convertIn{1, "ABC", "CNY"}); !strings.Contains(message, "unsupported-code") {
		t.Error(message)
	}
}

func TestCurrenciesAreKnownAsPeopleWriteThem(t *testing.T) {
	for name, want := range map[string]string{"US Dollars": "USD", "ＵＳＤ": "USD", "euros": "EUR", "块钱": "CNY", "日幣": "JPY", "ars": "ARS", "ILS": "ILS"} {
		if got, err := codeOf(name); got != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
