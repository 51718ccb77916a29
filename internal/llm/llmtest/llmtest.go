// Package llmtest is a scripted model behind an OpenAI-compatible API on loopback.
package llmtest

import (
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"magpie/internal/llm"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Reply is what the model does with one request.
type Reply struct {
	Text  string
	Calls []llm.Call
	// Status, if set, fails the request with Text as the provider's message.
	Status int
	// Stall keeps silent until the client gives up.
	Stall bool
}

// Say answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// Call asks for one tool; args is JSON, or broken on purpose.
func Call(name, args string) Reply { return Reply{}.And(name, args) }

// And asks for one more tool in the same step.
func (r Reply) And(name, args string) Reply {
	r.Calls = append(slices.Clone(r.Calls), llm.Call{Name: name, Args: args})
	return r
}

// Fail answers with an HTTP error, and a Retry-After of zero.
func Fail(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Request is what the model was asked.
type Request struct {
	Model  string
	Header http.Header
	// Body is the request as it came.
	Body []byte
	// Messages has each image as a block whose Text is the image's URL.
	Messages []llm.Message
	// Tools names the tools on offer.
	Tools []string
}

// Last is the newest message.
func (r Request) Last() llm.Message { return r.Messages[len(r.Messages)-1] }

// Text is the text of all the messages, one after another.
func (r Request) Text() string {
	var all strings.Builder
	for _, m := range r.Messages {
		all.WriteString(m.Text + "\n")
	}
	return all.String()
}

// Model is a running fake. It streams if it is asked to, and like a strict provider it
// refuses a history in which tool calls and their results do not pair up.
type Model struct {
	// URL is the base URL, ending in /v1.
	URL     string
	server  *httptest.Server
	respond func(Request) Reply

	mu       sync.Mutex // guards the rest
	script   []Reply
	requests []Request
}

// T is the part of testing.TB that is needed here.
type T interface{ Cleanup(func()) }

// New starts a model that gives the replies in order, and fails once they are used up.
func New(t T, script ...Reply) *Model {
	m := Func(t, nil)
	m.Add(script...)
	return m
}

// Func starts a model that asks respond, concurrently, whenever no scripted reply is waiting.
func Func(t T, respond func(Request) Reply) *Model {
	m := &Model{respond: respond}
	m.server = httptest.NewServer(http.HandlerFunc(m.serve))
	m.URL = m.server.URL + "/v1"
	t.Cleanup(func() {
		m.server.CloseClientConnections()
		m.server.Close()
	})
	return m
}

// Add appends replies to the script.
func (m *Model) Add(replies ...Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = append(m.script, replies...)
}

// Requests returns what has been asked so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Client returns a client of this model.
func (m *Model) Client() *llm.Client {
	return llm.New(m.server.Client(), llm.Options{BaseURL: m.URL, Model: "scripted"})
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, r)
		return
	}
	req, stream, err := parse(r)
	if err != nil {
		fail(w, Fail(http.StatusBadRequest, err.Error()))
		return
	}
	switch reply := m.next(req); {
	case reply.Stall:
		<-r.Context().Done()
	case reply.Status != 0:
		fail(w, reply)
	case stream:
		writeStream(w, reply)
	default:
		writeWhole(w, reply)
	}
}

func (m *Model) next(req Request) Reply {
	m.mu.Lock()
	m.requests = append(m.requests, req)
	serial, reply, scripted := len(m.requests), Fail(http.StatusInternalServerError, "the script has run out"), len(m.script) > 0
	if scripted {
		reply, m.script = m.script[0], m.script[1:]
	}
	m.mu.Unlock()
	if !scripted && m.respond != nil {
		reply = m.respond(req)
	}
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		reply.Calls[i].ID = fmt.Sprintf("call_%d_%d", serial, i)
	}
	return reply
}

type function struct {
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func parse(r *http.Request) (req Request, stream bool, err error) {
	var wire struct {
		Model    string     `json:"model"`
		Stream   bool       `json:"stream"`
		Tools    []function `json:"tools"`
		Messages []struct {
			Role    string         `json:"role"`
			Content jsontext.Value `json:"content"`
			Calls   []function     `json:"tool_calls"`
			CallID  string         `json:"tool_call_id"`
		} `json:"messages"`
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = tool.Unmarshal(body, &wire)
	}
	if err != nil {
		return Request{}, false, err
	}
	req = Request{Model: wire.Model, Header: r.Header, Body: body}
	for _, t := range wire.Tools {
		req.Tools = append(req.Tools, t.Function.Name)
	}
	var open []string
	for i, w := range wire.Messages {
		m := content(w.Content)
		m.Role, m.CallID = w.Role, w.CallID
		if at := slices.Index(open, w.CallID); w.Role == llm.Tool && at >= 0 {
			open = slices.Delete(open, at, at+1)
		} else if w.Role == llm.Tool || len(open) > 0 {
			return Request{}, false, fmt.Errorf("message %d: tool calls and results do not pair up", i)
		}
		for _, call := range w.Calls {
			m.Calls = append(m.Calls, llm.Call{ID: call.ID, Name: call.Function.Name, Args: call.Function.Arguments})
			open = append(open, call.ID)
		}
		req.Messages = append(req.Messages, m)
	}
	if len(open) > 0 || len(req.Messages) == 0 {
		return Request{}, false, fmt.Errorf("no messages, or no result for %q", open)
	}
	return req, wire.Stream, nil
}

func content(raw jsontext.Value) (m llm.Message) {
	var parts []struct {
		Text  string `json:"text"`
		Image struct {
			URL string `json:"url"`
		} `json:"image_url"`
	}
	if tool.Unmarshal(raw, &m.Text) == nil || tool.Unmarshal(raw, &parts) != nil {
		return m
	}
	for _, part := range parts {
		m.Text += part.Text
		if part.Image.URL != "" {
			m.Images = append(m.Images, tool.Block{Type: "image", Text: part.Image.URL})
		}
	}
	return m
}

type object = map[string]any

func encode(v any) []byte {
	encoded, _ := tool.Marshal(v) // maps of strings and numbers
	return encoded
}

func fail(w http.ResponseWriter, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(reply.Status)
	_, _ = w.Write(encode(object{"error": object{"message": reply.Text}}))
}

func (r Reply) finish() string {
	if len(r.Calls) > 0 {
		return "tool_calls"
	}
	return "stop"
}

func envelope(kind string, choice object) object {
	choice["index"] = 0
	return object{"id": "chatcmpl-1", "object": kind, "created": 1, "model": "scripted", "choices": []object{choice}}
}

func writeWhole(w http.ResponseWriter, reply Reply) {
	message := object{"role": llm.Assistant, "content": reply.Text}
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Args}})
		message["tool_calls"] = calls
	}
	whole := envelope("chat.completion", object{"message": message, "finish_reason": reply.finish()})
	whole["usage"] = object{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(whole))
}

func writeStream(w http.ResponseWriter, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta object, finish any) {
		fmt.Fprintf(w, "data: %s\n\n", encode(envelope("chat.completion.chunk", object{"delta": delta, "finish_reason": finish})))
	}
	pieces := func(s string, each func(string)) {
		for s != "" {
			piece, _ := text.Cut(s, 16)
			each(piece)
			s = s[len(piece):]
		}
	}
	send(object{"role": llm.Assistant}, nil)
	pieces(reply.Text, func(piece string) { send(object{"content": piece}, nil) })
	for i, call := range reply.Calls {
		send(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}}, nil)
		pieces(call.Args, func(piece string) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		})
	}
	send(object{}, reply.finish())
	fmt.Fprint(w, "data: [DONE]\n\n")
}
