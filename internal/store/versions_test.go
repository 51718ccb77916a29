package store_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3/driver"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Each file in testdata was written by the version that it is named after; see
// integration/proof_fixture_test.go. Never write one again: it stands for users' databases.
func TestDatabasesOfEveryVersionOpenWhole(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.db")
	if len(files) == 0 {
		t.Fatal("there are no databases in testdata")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { openWhole(t, file) })
	}
}

func openWhole(t *testing.T, file string) {
	ctx, home := t.Context(), t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	content, err := os.ReadFile(file)
	check(err)
	path, settings := filepath.Join(home, "data", "magpie.db"), filepath.Join(home, "config.yaml")
	check(os.Mkdir(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, content, 0o600))
	check(os.WriteFile(settings, nil, 0o600))
	var token string
	raw, err := driver.Open(store.SQLiteURI(path))
	check(err)
	check(raw.QueryRow(`SELECT value FROM settings WHERE name = 'owner_token'`).Scan(&token))
	check(raw.Close())

	a, err := app.New(config.Source{File: settings, LookupEnv: func(string) (string, bool) { return "", false }}, app.OneShot, io.Discard)
	check(err)
	s := a.Store
	defer s.Close()
	// Holds takes what was read, and returns a check that it has every part.
	holds := func(got any, err error) func(parts ...string) {
		return func(parts ...string) {
			t.Helper()
			check(err)
			for _, part := range parts {
				if text := fmt.Sprintf("%+v", got); !strings.Contains(text, part) {
					t.Errorf("%q is not in %s", part, text)
				}
			}
		}
	}
	call := func(name, args string) (any, error) {
		return a.Catalog.Call(ctx, tool.Call{Name: name, Args: []byte(args), Caller: tool.Owner("test")}).Blocks()[0].Text, nil
	}

	kept, _, err := a.OwnerToken(ctx)
	holds(kept.Reveal(), err)(token)
	holds(call("kb_search", `{"query":"小明生日","tags":"家人"}`))("3月15日")
	holds(call("kb_search", `{"query":"run","scope":"public"}`))("东门集合")
	holds(call("kb_search", `{"query":"花生","scope":"user:qq:42"}`))("王喆对花生过敏")
	holds(call("kb_search", `{"query":"作废的通知","min_match":0.5}`))(`"count":0`)
	holds(call("kb_get", `{"key":"2"}`))("3月15日", "history", "3月14日")
	holds(call("kb_export", `{"scope":"*","include_embeddings":true}`))("社团规则", "2099-01-0", `"embedding"`)
	holds(call("kb_remember", `{"content":"升级之后的记忆"}`))("doc_id")
	holds(call("kb_search", `{"query":"升级"}`))("升级之后的记忆")

	holds(s.QQInbox(ctx, 0, 10))("在吗", "还没处理的消息")
	holds(s.CountQQInbox(ctx, []int64{1000000002}))("1")
	holds(s.CountQQOutbox(ctx))("1")
	holds(s.QQGroups(ctx))("700000001")
	holds(s.QQMessages(ctx, store.QQFilter{Chats: []string{"group:700000001"}, Limit: 10}))("中午吃什么")
	holds(s.QQUnanswered(ctx, 10))("stranger")
	holds(s.Reminders(ctx, 0, 10))("交房租", "2099-01-01")
	holds(s.Audit(ctx, store.AuditFilter{Limit: 1000}))("get_time", "kb_delete", "reminder_set")

	var conversation string
	next, err := s.NextEntry(ctx, "chat:kept")
	check(err)
	err = s.EachEntry(ctx, "chat:kept", next, func(body []byte) (bool, error) {
		conversation += string(body)
		return true, nil
	})
	holds(conversation, err)("几点了", "weekday", "还早呢")
}
