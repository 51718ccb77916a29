package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/cli"
	"magpie/internal/gateway/oauth/oauthtest"
)

// browsing is a terminal whose user opens every address that appears.
type browsing struct{ strings.Builder }

func (b *browsing) Write(text []byte) (int, error) {
	if page := regexp.MustCompile(`http://127\.0\.0\.1:\d+/auth\S+`).Find(text); page != nil {
		oauthtest.Browse(string(page))
	}
	return b.Builder.Write(text)
}

func TestLoginOutlivesItsAccessToken(t *testing.T) {
	notes := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	mcp.AddTool(notes, &mcp.Tool{Name: "read"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "my note"}}}, nil, nil
	})
	server := oauthtest.New(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return notes }, nil))
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, "mcpServers: {notes: {url: %q}}", server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	expect := func(want string, args ...string) {
		t.Helper()
		var out browsing
		var log strings.Builder
		if cli.Main(append(args, "--config", file), strings.NewReader(""), &out, &log); !strings.Contains(out.String(), want) {
			t.Errorf("%s: want %q in:\n%s%s", args, want, &out, &log)
		}
	}
	expect("magpie login notes", "call", "mcp_list_servers")
	expect("Signed in", "login", "notes")
	expect("my note", "call", "notes_read")
	server.Expire()
	expect("my note", "call", "notes_read")
	expect("Removed", "login", "notes", "--forget")
	expect("magpie login notes", "call", "mcp_list_servers")
}
