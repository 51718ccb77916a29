// Package llm is a streaming client for OpenAI-compatible chat APIs. It evens out the ways
// in which providers differ, and every failure is a [tool.Error] that the owner can act on.
package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"magpie/internal/secret"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// The roles of a [Message].
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
	Tool      = "tool"
)

// Message is one entry of a conversation. Its JSON form is for keeping, not for the wire.
type Message struct {
	Role string `json:"role"`
	Text string `json:"text,omitzero"`
	// Images go with a user's message.
	Images []tool.Block `json:"images,omitempty"`
	// Reasoning is never part of the answer, but some providers want it back.
	Reasoning string `json:"reasoning,omitzero"`
	// Sealed is OpenRouter's encrypted reasoning, without which Gemini refuses the calls' results.
	Sealed []jsontext.Value `json:"sealed,omitempty"`
	Calls  []Call           `json:"calls,omitempty"`
	// CallID names the call that a tool's message answers.
	CallID string `json:"call_id,omitzero"`
}

// Call is the model's request to run a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is what the model wrote, which may be broken. See [Call.WellFormed].
	Args string `json:"args"`
	// Extra is the provider's own attachment, such as Gemini's thought signature.
	Extra jsontext.Value `json:"extra,omitzero"`
}

// WellFormed reports whether the arguments are a JSON object in which no name is repeated.
func (c Call) WellFormed() bool {
	args := jsontext.Value(c.Args)
	return args.Kind() == '{' && args.IsValid(jsontext.AllowInvalidUTF8(true))
}

// Request is a conversation for the model to continue.
type Request struct {
	Messages []Message
	Tools    []tool.Tool
	// OnText, if set, gets the answer as it arrives. Reply.Text has the last word: the first
	// time that a model ends its thoughts without having opened them, they have passed by then.
	OnText func(string)
}

// Reply is the model's next message.
type Reply struct {
	Message
	// Truncated is set when the model ran into its limit on output.
	Truncated bool
	// Tokens counts the prompt and the reply, and is zero if the provider did not say.
	Tokens int
}

// Options says which model to ask.
type Options struct {
	// BaseURL is the part before /chat/completions, such as https://api.deepseek.com/v1.
	BaseURL string
	APIKey  secret.String
	Model   string
	// MaxTokens limits a reply. Zero leaves it to the provider.
	MaxTokens int
	// Extra holds more members for the request, such as temperature or enable_thinking.
	Extra map[string]any
	// Timeout is the longest that the model may stay silent. Zero means two minutes.
	Timeout time.Duration
}

// Client asks one model. It is safe for concurrent use.
type Client struct {
	http *http.Client
	opts Options
	// thinksUnopened is set once the model has sent a lone </think>.
	thinksUnopened atomic.Bool
}

// New returns a client that sends its requests through hc.
func New(hc *http.Client, opts Options) *Client {
	opts.Timeout = cmp.Or(opts.Timeout, 2*time.Minute)
	return &Client{http: hc, opts: opts}
}

// Ask returns the model's answer to a single prompt.
func (c *Client) Ask(ctx context.Context, prompt string) (string, error) {
	reply, err := c.Chat(ctx, Request{Messages: []Message{{Role: User, Text: prompt}}})
	return reply.Text, err
}

const (
	attempts     = 3
	longestPause = 20 * time.Second
)

// Chat streams the model's next message. A provider that is busy is asked again, twice.
// The code is [tool.TooLarge] when the conversation does not fit the model's context.
func (c *Client) Chat(ctx context.Context, req Request) (Reply, error) {
	if c.opts.BaseURL == "" || c.opts.Model == "" {
		return Reply{}, tool.Errorf(tool.Disabled, "no model is set up; set llm.base_url, llm.model and llm.api_key, or LLM_BASE_URL, LLM_MODEL and LLM_API_KEY")
	}
	body, err := c.encode(req)
	if err != nil {
		return Reply{}, tool.Errorf(tool.Invalid, "cannot write the request to the model: %w; check llm.extra", err)
	}
	for attempt := 1; ; attempt++ {
		reply, err := c.attempt(ctx, body, req.OnText)
		busy, again := errors.AsType[*busyError](err)
		if !again {
			return reply, err
		}
		if attempt == attempts || busy.pause > longestPause {
			return Reply{}, busy.failure
		}
		select {
		case <-time.After(busy.pause * time.Duration(attempt)):
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
}

// busyError is a refusal that may pass after a pause.
type busyError struct {
	failure *tool.Error
	pause   time.Duration
}

func (e *busyError) Error() string { return e.failure.Message }

func (c *Client) attempt(parent context.Context, body []byte, onText func(string)) (Reply, error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	silence := time.AfterFunc(c.opts.Timeout, cancel)
	defer silence.Stop()

	reply, err := c.exchange(ctx, body, &assembler{
		think: thinkFilter{emit: onText, doubtful: c.thinksUnopened.Load()},
		alive: func() { silence.Reset(c.opts.Timeout) },
	})
	switch {
	case err == nil:
		return reply, nil
	case parent.Err() != nil:
		return Reply{}, parent.Err()
	case ctx.Err() != nil:
		return Reply{}, tool.Errorf(tool.Timeout, "the model sent nothing for %v; try again, or raise llm.timeout", c.opts.Timeout)
	}
	return Reply{}, err
}

func (c *Client) exchange(ctx context.Context, body []byte, a *assembler) (Reply, error) {
	endpoint, err := url.Parse(strings.TrimSpace(c.opts.BaseURL))
	if err != nil || endpoint.Host == "" {
		return Reply{}, tool.Errorf(tool.Invalid, "llm.base_url is not an address such as https://api.deepseek.com/v1")
	}
	const route = "/chat/completions"
	endpoint.Path = strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), route) + route
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.opts.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.opts.APIKey.Reveal())
	}
	resp, err := c.http.Do(req)
	if err != nil {
		// Unwrapped, so as not to quote an address that may hold a key.
		return Reply{}, tool.Errorf(tool.Unavailable, "cannot reach the model at %s: %w; check llm.base_url and the network", endpoint.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return Reply{}, c.refusal(resp)
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		return Reply{}, tool.Errorf(tool.Unavailable, "%s answered with a web page; llm.base_url must be the API's address, which usually ends in /v1", endpoint.Host)
	}
	err = a.read(resp.Body)
	if failed, ok := errors.AsType[*providerError](err); ok {
		return Reply{}, c.explain(resp.StatusCode, failed.said)
	}
	if err != nil {
		return Reply{}, err
	}
	// A connection is used again only if it is read to the end, which is not worth a long wait.
	defer time.AfterFunc(100*time.Millisecond, func() { resp.Body.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	if a.think.unopened {
		c.thinksUnopened.Store(true)
	}
	return a.reply(), nil
}

func (c *Client) refusal(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10)) // the status says enough without it
	failure := c.explain(resp.StatusCode, errorText(body))
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		busy := &busyError{failure: failure, pause: time.Second}
		if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
			busy.pause = time.Duration(seconds) * time.Second
		}
		return busy
	}
	return failure
}

// explain words a provider's complaint for the owner.
func (c *Client) explain(status int, said string) *tool.Error {
	var redactor secret.Redactor
	redactor.Add(c.opts.APIKey)
	said, _ = text.Cut(strings.Join(strings.Fields(redactor.Redact(said)), " "), 300)
	code, next := tool.Unavailable, "try again later"
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		code, next = tool.Denied, "check llm.api_key"
	case status == http.StatusPaymentRequired:
		code, next = tool.Denied, "check the account's balance"
	case status == http.StatusTooManyRequests:
		code = tool.RateLimited
	case status == http.StatusRequestEntityTooLarge || speaksOfLength(said):
		code, next = tool.TooLarge, "lower llm.context_tokens, or start a new conversation"
	case status >= 400 && status < 500:
		code, next = tool.Invalid, "check llm.base_url and llm.model"
	}
	return tool.Errorf(code, "the model failed (HTTP %d: %s); %s", status, cmp.Or(said, http.StatusText(status)), next)
}

// speaksOfLength knows how providers say that the context is full: they share no code for it.
func speaksOfLength(said string) bool {
	said = strings.ToLower(said)
	for _, phrase := range []string{
		"context length", "context_length", "context size", "context window", "prompt is too long", "input length",
		"maximum number of tokens", "token limit", "prompt length", "exceeds max length", "max_seq_len", "max message tokens",
	} {
		if strings.Contains(said, phrase) {
			return true
		}
	}
	return false
}

// errorText finds the message in any of the shapes that providers give an error.
func errorText(body jsontext.Value) string {
	var (
		plain string
		list  []jsontext.Value
		obj   struct {
			Error   jsontext.Value `json:"error"`
			Message string         `json:"message"`
			// OpenRouter's message says only that the provider failed.
			Metadata struct {
				Raw jsontext.Value `json:"raw"`
			} `json:"metadata"`
		}
	)
	switch {
	case tool.Unmarshal(body, &plain) == nil:
		return plain
	case tool.Unmarshal(body, &list) == nil && len(list) > 0:
		return errorText(list[0])
	case tool.Unmarshal(body, &obj) == nil && obj.Message != "":
		return strings.TrimSpace(obj.Message + " " + errorText(obj.Metadata.Raw))
	case obj.Error != nil:
		return errorText(obj.Error)
	}
	return strings.ToValidUTF8(string(body), "?")
}
