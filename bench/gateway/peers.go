package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os/exec"
	"strings"
	"time"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
	mcpgoserver "github.com/mark3labs/mcp-go/server"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/bench/internal/harness"
	"magpie/internal/mcpwire"
)

// servePlainGateway is what the official SDK gives with no tuning: a client for each upstream,
// given as NAME=PROGRAM or NAME=URL, and a server that forwards their tools.
func servePlainGateway(address string, upstreams []string) {
	ctx, self := context.Background(), &mcp.Implementation{Name: "plain"}
	server := mcp.NewServer(self, nil)
	for _, upstream := range upstreams {
		name, target, _ := strings.Cut(upstream, "=")
		var transport mcp.Transport = &mcp.CommandTransport{Command: exec.Command(target, "upstream")}
		switch {
		case strings.Contains(target, "/sse?"):
			transport = &mcp.SSEClientTransport{Endpoint: target}
		case strings.Contains(target, "/mcp?"):
			transport = &mcp.StreamableClientTransport{Endpoint: target}
		}
		session := harness.Must(mcp.NewClient(self, nil).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: mcpwire.SessionRevision}))
		for _, own := range harness.Must(session.ListTools(ctx, nil)).Tools {
			offered := *own
			offered.Name = name + "_" + own.Name
			server.AddTool(&offered, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return session.CallTool(ctx, &mcp.CallToolParams{Name: own.Name, Arguments: req.Params.Arguments})
			})
		}
	}
	log.Fatal(http.ListenAndServe(address, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
}

// servePlainServer is get_time on mcp-go, with the same fields as magpie's.
func servePlainServer(address string) {
	home := time.FixedZone("Asia/Shanghai", 8*3600)
	server := mcpgoserver.NewMCPServer("plain", "1")
	server.AddTool(mcpgo.NewTool("get_time", mcpgo.WithString("timezone")), func(context.Context, mcpgo.CallToolRequest) (*mcpgo.CallToolResult, error) {
		now := time.Now().In(home)
		text, err := json.Marshal(struct {
			Timezone string  `json:"timezone"`
			ISO      string  `json:"iso"`
			Date     string  `json:"date"`
			Time     string  `json:"time"`
			Weekday  string  `json:"weekday"`
			Offset   float64 `json:"utc_offset_hours"`
			Unix     int64   `json:"unix"`
		}{home.String(), now.Format(time.RFC3339), now.Format(time.DateOnly), now.Format(time.TimeOnly), now.Weekday().String(), 8, now.Unix()})
		return mcpgo.NewToolResultText(string(text)), err
	})
	log.Fatal(mcpgoserver.NewStreamableHTTPServer(server).Start(address))
}
