// Package xiaozhi offers tools to a xiaozhi voice assistant. There the MCP server dials the
// client, whose address holds a token and so is never logged.
package xiaozhi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/coder/websocket"

	"magpie/internal/egress"
	"magpie/internal/mcpserver"
	"magpie/internal/secret"
	"magpie/internal/tool"
)

// hostedLimit is the size of result that users of the hosted service find it to take.
const hostedLimit = 1024

// Link is one endpoint, and what is offered there.
type Link struct {
	Endpoint       secret.String
	Caller         tool.Caller
	MaxResultBytes int
	Server         mcpserver.Options
}

// Run keeps the link up until ctx ends.
func (l Link) Run(ctx context.Context) {
	log, tools := l.Server.Log, &spoken{Tools: l.Server.Tools}
	tools.limit.Store(int64(l.MaxResultBytes))
	l.Server.Tools = tools
	server := mcpserver.New(l.Server)
	pauses := backoff.NewExponentialBackOff()
	for {
		began := time.Now()
		err := l.serve(ctx, server, log)
		if ctx.Err() != nil {
			return
		}
		if websocket.CloseStatus(err) == websocket.StatusMessageTooBig {
			tools.limit.Store(min(tools.limit.Load(), hostedLimit))
			log.Warn("xiaozhi refused a long message, so answers are now cut shorter; if it happens again, give its token fewer tools", "bytes", tools.limit.Load())
		}
		if time.Since(began) > pauses.MaxInterval {
			pauses.Reset()
		}
		pause := pauses.NextBackOff()
		log.Warn("not connected to xiaozhi", "cause", err, "retry_in", pause.Round(time.Millisecond))
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (l Link) serve(ctx context.Context, server *mcpserver.Server, log *slog.Logger) error {
	dialing, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	socket, resp, err := websocket.Dial(dialing, l.Endpoint.Reveal(), &websocket.DialOptions{HTTPClient: egress.Plain()}) //nolint:bodyclose // Dial closes it
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	if err != nil && resp != nil {
		return fmt.Errorf("it answered HTTP %d; copy the endpoint from xiaozhi's console again", resp.StatusCode)
	}
	if err != nil {
		return err
	}
	log.Info("connected to xiaozhi", "as", l.Caller.Name)
	return server.ServeWebSocket(ctx, socket, l.Caller)
}

// spoken fits results to xiaozhi, which reads only the first block, discards the text of a
// failure, and hangs up on a long message.
type spoken struct {
	mcpserver.Tools
	limit atomic.Int64
}

// List leaves out output schemas, which a result that is only text would not meet.
func (s *spoken) List(caller tool.Caller) []tool.Tool {
	tools := s.Tools.List(caller)
	for i := range tools {
		tools[i].Definition = nil
	}
	return tools
}

func (s *spoken) Call(ctx context.Context, call tool.Call) tool.Result {
	result := s.Tools.Call(ctx, call)
	var parts []string
	if result.IsError && result.Err == nil {
		parts = []string{"The tool failed:"}
	}
	for _, block := range result.Blocks() {
		if block.Type == "image" {
			block.Text = "[a picture, which cannot be shown here]"
		}
		parts = append(parts, block.Text)
	}
	return tool.Result{Content: []tool.Block{tool.Text(fit(strings.Join(parts, "\n"), int(s.limit.Load())))}}
}

// fit cuts text so that the message around it, escapes included, has at most limit bytes.
func fit(text string, limit int) string {
	const envelope, note = 128, "… [cut to fit; ask for less]"
	room, end := limit-envelope, 0
	for i, r := range text {
		if room >= len(note) {
			end = i
		}
		switch {
		case r == '"' || r == '\\' || r == '\n':
			room -= 2
		case r < ' ':
			room -= len(`\u0000`)
		default:
			room -= len(string(r))
		}
		if room < 0 {
			return text[:end] + note
		}
	}
	return text
}
