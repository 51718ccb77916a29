package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type args = map[string]any

func connect(transport mcp.Transport) (*mcp.ClientSession, error) {
	return mcp.NewClient(&mcp.Implementation{Name: "soak"}, nil).Connect(context.Background(), transport, nil)
}

// call returns the text of a result, which must be no failure and must hold want.
func call(session *mcp.ClientSession, name string, arguments args, want string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError || !strings.Contains(text, want) {
		return text, fmt.Errorf("%s gave %.300s, not %q", name, text, want)
	}
	return text, nil
}

// expect makes a call and counts it. Only the given fault, if any, excuses a failure.
func (w *world) expect(kind string, excuse *fault, name string, arguments args, want string) (text string, ok bool) {
	began := time.Now()
	text, err := call(w.session, name, arguments, want)
	w.tally.add(kind, err, excuse != nil && excuse.since(began.Add(-recovery)))
	return text, err == nil
}

// load overwrites a fixed set of records, so that growth is a leak and not more data.
func (w *world) load(every schedule) {
	builtin := func(name string, arguments args, want string) {
		w.expect("Built-in tools", nil, name, arguments, want)
	}
	builtin("sqlite_execute", args{"database": "soak", "sql": "CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)"}, "")
	builtin("calendar_add_event", args{"title": "晨会", "start": "2020-01-01T09:00", "repeat": "daily"}, "")
	every(time.Second, func(n int) {
		word, slot := fmt.Sprintf("word%dx", n), fmt.Sprint("note", n%50)
		builtin("get_time", nil, "weekday")
		builtin("kb_add", args{"source": slot, "content": "喜鹊记住了 " + word}, "")
		builtin("kb_search", args{"query": word}, "喜鹊记住了 "+word)
		builtin("fs_write", args{"path": slot, "content": word}, "")
		builtin("fs_search", args{"query": word}, slot)
		builtin("calendar_list_events", nil, "晨会")
		builtin("web_fetch", args{"url": w.site.URL + "/" + word}, "聪明的鸟")
		if n%3 == 0 {
			builtin("sqlite_execute", args{"database": "soak", "sql": "REPLACE INTO notes VALUES (?, ?)", "params": []any{n % 50, word}}, "")
			builtin("sqlite_query", args{"database": "soak", "sql": "SELECT body FROM notes"}, word)
		}
	})
	for name, excuse := range map[string]*fault{"steady": nil, "crashing": &w.crash, "edited": &w.edit, "remote": &w.outage} {
		every(400*time.Millisecond, func(n int) {
			text := fmt.Sprint(name, n)
			w.expect("Upstream that is "+name, excuse, name+"_echo", args{"text": text}, text)
		})
	}
	every(2*time.Second, func(n int) {
		transports := []mcp.Transport{&mcp.StreamableClientTransport{Endpoint: w.endpoint("/mcp")}, &mcp.SSEClientTransport{Endpoint: w.endpoint("/sse")}}
		w.tally.add("Clients that list, call, cancel and leave", visit(transports[n%2]), false)
	})
}

func visit(transport mcp.Transport) error {
	session, err := connect(transport)
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.ListTools(context.Background(), nil); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "steady_hang"}); !errors.Is(err, context.DeadlineExceeded) {
		return errors.Join(fmt.Errorf("a call that hangs gave %v", result), err)
	}
	_, err = call(session, "get_time", nil, "weekday")
	return err
}
