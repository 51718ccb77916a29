package testenv

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// Reply is a service's answer, which it gives to any request.
type Reply struct {
	Path    string         `json:"path"`
	Status  int            `json:"status"`
	Headers map[string]any `json:"headers"`
	Body    jsontext.Value `json:"body"`
}

// Replying makes a reply. The body need not be JSON.
func Replying(status int, body string) Reply { return Reply{Status: status, Body: []byte(body)} }

func (r Reply) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	for name, value := range r.Headers {
		w.Header().Set(name, fmt.Sprint(value))
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body)
}

// SampleReply is a file of the public samples/replies under status 200, or, for a name
// without an extension, an entry of made-replies.json.
func SampleReply(t T, name string) Reply {
	t.Helper()
	if strings.Contains(name, ".") {
		body, err := os.ReadFile(Sample(t, "samples/replies/"+name))
		check(t, err)
		return Reply{Status: http.StatusOK, Body: body}
	}
	var made map[string]Reply
	check(t, json.Unmarshal(SampleReply(t, "made-replies.json").Body, &made))
	if made[name].Status == 0 {
		t.Fatalf("no sample reply %s", name)
	}
	return made[name]
}
