// Package embeddingtest is an embedding provider on loopback, for tests.
package embeddingtest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Request is what the provider was asked.
type Request struct {
	Model         string
	Input         []string
	Dimensions    *int
	Authorization string
}

// Provider knows a few topics: each number of a vector counts the words of one.
type Provider struct {
	URL string

	mu       sync.Mutex // guards the rest
	topics   []string
	refuse   func(Request) int
	requests []Request
}

// New starts a provider. Each topic is a list of words, such as "cat kitten 猫".
func New(t testing.TB, topics ...string) *Provider {
	p := &Provider{topics: topics}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(server.Close)
	p.URL = server.URL + "/v1"
	return p
}

// Refuse makes the provider fail each request for which status is not zero. Nil ends that.
func (p *Provider) Refuse(status func(Request) int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse = status
}

// Learn adds a topic, which makes the vectors longer.
func (p *Provider) Learn(topic string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.topics = append(p.topics, topic)
}

// Requests returns the requests since it was last called.
func (p *Provider) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	request := Request{Authorization: r.Header.Get("Authorization")}
	if r.URL.Path != "/v1/embeddings" || json.NewDecoder(r.Body).Decode(&request) != nil {
		http.NotFound(w, r)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	if p.refuse != nil {
		if status := p.refuse(request); status != 0 {
			http.Error(w, "no, "+request.Authorization, status)
			return
		}
	}
	data := make([]map[string]any, len(request.Input))
	for i, text := range request.Input {
		vector := []float32{0.1}
		for _, topic := range p.topics {
			count := 0
			for word := range strings.FieldsSeq(topic) {
				count += strings.Count(text, word)
			}
			vector = append(vector, float32(count))
		}
		// Backwards, since only the index says which text a vector is for.
		data[len(data)-1-i] = map[string]any{"index": i, "embedding": vector}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}
