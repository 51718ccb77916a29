// Package consoletest has what the console's tests and its benchmark share.
package consoletest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

// Markup sets the page's title if it is ever run, and adds an element if it is ever parsed.
const Markup = `<img class=injected src=x onerror="document.title='run'"><script>document.title='run'</script>`

// onePixel is a PNG.
const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

// Upstream starts an MCP server on loopback. It has a tool of each name, with this description,
// that answers with its arguments and a picture. The caller closes it.
func Upstream(description string, names ...string) *httptest.Server {
	type object = map[string]any
	schema := json.RawMessage(`{"type":"object","required":["message"],"properties":{
		"message":{"type":"string"},"count":{"type":"integer"},"loud":{"type":"boolean"},"options":{"type":"object"},
		"words":{"type":"array","items":{"type":"string"}},"sizes":{"type":"array","items":{"type":"number"}}}}`)
	var tools []object
	for _, name := range names {
		tools = append(tools, object{"name": name, "description": description, "inputSchema": schema})
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     any
			Method string
			Params struct{ Arguments json.RawMessage }
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		answer := object{"jsonrpc": "2.0", "id": request.ID}
		switch request.Method {
		case "initialize":
			answer["result"] = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "fake", "version": "1"}}
		case "tools/list":
			answer["result"] = object{"tools": tools}
		case "tools/call":
			answer["result"] = object{"content": []object{
				{"type": "text", "text": string(request.Params.Arguments)}, {"type": "image", "mimeType": "image/png", "data": onePixel},
			}}
		default:
			answer["error"] = object{"code": -32601, "message": "no such method"}
		}
		if request.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // the client has left
	}))
}
