// Package embedding is a client for OpenAI-compatible /embeddings endpoints.
package embedding

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"magpie/internal/egress"
	"magpie/internal/secret"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Options says which model to ask.
type Options struct {
	// BaseURL is the part before /embeddings.
	BaseURL string
	APIKey  secret.String
	Model   string
	// Dimensions is sent only if it is set, since some models refuse it.
	Dimensions int
	// BatchSize is the most texts in one request.
	BatchSize int
	Timeout   time.Duration
}

const (
	maxDimensions = 16384
	// shortText is so few characters that no model refuses them for their length.
	shortText = 64
)

// Client asks one model. It is safe for concurrent use.
type Client struct {
	opts  Options
	http  *egress.Client
	batch atomic.Int64 // shrinks to what the provider takes
}

// New returns a client.
func New(opts Options) *Client {
	c := &Client{opts: opts, http: egress.Trusted(egress.Limits{Timeout: opts.Timeout, MaxBytes: 128 << 20})}
	c.batch.Store(int64(max(1, opts.BatchSize)))
	return c
}

// Model names what makes the vectors. Those of different names cannot be compared.
func (c *Client) Model() string {
	if c.opts.Dimensions > 0 {
		return fmt.Sprintf("%s@%d", c.opts.Model, c.opts.Dimensions)
	}
	return c.opts.Model
}

// BatchSize is the number of texts that go in one request.
func (c *Client) BatchSize() int { return int(c.batch.Load()) }

// errRefused marks a failure that other input might not meet.
var errRefused = errors.New("refused")

// Query embeds one text with one request.
func (c *Client) Query(ctx context.Context, query string) ([]float32, error) {
	vectors, err := c.request(ctx, []string{query})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

// Passages embeds texts, working round the provider's limits: a batch that is refused is halved,
// and so is a single text. A text that is refused even so, while others are taken, gets no vector.
func (c *Client) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := c.request(ctx, texts)
	if !errors.Is(err, errRefused) {
		return vectors, err
	}
	if len(texts) == 1 {
		if n := len([]rune(texts[0])); n > shortText {
			half, _ := text.Cut(texts[0], n/2)
			return c.Passages(ctx, []string{half})
		}
		_, err := c.Query(ctx, "hello")
		return [][]float32{nil}, err
	}
	half := len(texts) / 2
	first, err := c.Passages(ctx, texts[:half])
	if err != nil {
		return nil, err
	}
	// If as many harmless texts are refused too, their number is at fault and not one of them.
	if half < c.BatchSize() {
		if _, err := c.request(ctx, slices.Repeat([]string{"hello"}, len(texts))); errors.Is(err, errRefused) {
			c.batch.Store(int64(half))
		}
	}
	second, err := c.Passages(ctx, texts[half:])
	return append(first, second...), err
}

func (c *Client) request(ctx context.Context, texts []string) ([][]float32, error) {
	body, err := tool.Marshal(struct {
		Model      string   `json:"model"`
		Input      []string `json:"input"`
		Format     string   `json:"encoding_format"`
		Dimensions int      `json:"dimensions,omitzero"`
	}{c.opts.Model, texts, "float", c.opts.Dimensions})
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if c.opts.APIKey != "" {
		header.Set("Authorization", "Bearer "+c.opts.APIKey.Reveal())
	}
	url := strings.TrimSuffix(strings.TrimRight(c.opts.BaseURL, "/"), "/embeddings") + "/embeddings"
	reply, err := c.http.Do(ctx, egress.Request{Method: http.MethodPost, URL: url, Header: header, Body: body})
	if err != nil {
		return nil, err
	}
	if !reply.OK() {
		return nil, c.failure(reply)
	}
	return parse(reply.Body, len(texts))
}

func (c *Client) failure(reply *egress.Response) error {
	var redactor secret.Redactor
	redactor.Add(c.opts.APIKey)
	said, _ := text.Cut(strings.Join(strings.Fields(redactor.Redact(string(reply.Body))), " "), 200)
	// llama.cpp's server answers 500 to a text that is too long for it.
	if slices.Contains([]int{400, 413, 422}, reply.Status) || reply.Status == 500 && strings.Contains(said, "too large") {
		return tool.Errorf(tool.Unavailable, "the embedding provider %w the request (HTTP %d): %s", errRefused, reply.Status, said)
	}
	return tool.Errorf(tool.Unavailable, "the embedding provider answered HTTP %d: %s", reply.Status, said)
}

func parse(body []byte, want int) ([][]float32, error) {
	type item struct {
		Index     int       `json:"index"`
		Embedding []float32 `json:"embedding"`
	}
	var reply struct {
		Data []item `json:"data"`
	}
	if tool.Unmarshal(body, &reply) != nil || len(reply.Data) == 0 {
		return nil, tool.Errorf(tool.Unavailable, "the embedding provider's reply holds no vectors; check services.knowledge.embedding.base_url")
	}
	if len(reply.Data) != want {
		return nil, tool.Errorf(tool.Unavailable, "the embedding provider %w some texts: it gave %d vectors for %d", errRefused, len(reply.Data), want)
	}
	slices.SortStableFunc(reply.Data, func(a, b item) int { return a.Index - b.Index })
	vectors := make([][]float32, want)
	for i, item := range reply.Data {
		if n := len(item.Embedding); n == 0 || n > maxDimensions || n != len(reply.Data[0].Embedding) {
			return nil, tool.Errorf(tool.Unavailable, "the embedding provider gave a vector of %d numbers", n)
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}
