package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/config"
	"magpie/internal/tool"
)

func TestKnowledgeLearnsPagesThroughTheGuardAndOutlivesAReload(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/final" {
			http.Redirect(w, r, "/final", http.StatusFound)
			return
		}
		fmt.Fprint(w, "<html><title>Rules</title><script>hidden()</script><p>No dogs allowed.</p>")
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "config.yaml")
	configure := func(private bool) {
		if err := os.WriteFile(file, fmt.Appendf(nil, "security: {allow_private_networks: %v}", private), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	configure(false)
	a, err := New(config.Source{File: file}, OneShot, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer a.Store.Close()
	answers := func(name, args, want string) {
		t.Helper()
		got := a.Catalog.Call(t.Context(), tool.Call{Name: name, Args: []byte(args), Caller: tool.Owner("test")}).Blocks()[0].Text
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s lacks %s", name, got, want)
		}
	}
	learn := `{"url":"` + server.URL + `"}`
	answers("kb_learn_url", learn, "allow_private_networks")

	before, _ := a.Knowledge()
	configure(true)
	if err := a.Reload(); err != nil {
		t.Fatal(err)
	}
	if after, _ := a.Knowledge(); after.Base != before.Base {
		t.Error("the reload threw the engine away")
	}
	answers("kb_learn_url", learn, `"source":"`+server.URL+`/final"`)
	answers("kb_search", `{"query":"dog hidden"}`, `"content":"No dogs allowed.","title":"Rules"`)
}
