package web

import (
	"context"
	"encoding/json/jsontext"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"magpie/internal/egress"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// RequestTool returns http_request. Its client must be a guarded one.
func RequestTool(client *egress.Client, decoder text.Decoder) tool.Tool {
	return tool.New(tool.Spec{
		Name: "http_request", Description: "Call an HTTP API. To read a page, use web_fetch.",
		Effect: tool.Destroys, Reach: tool.Public,
		Timeout: 125 * time.Second, // just above the longest timeout argument
	}, requester{client, decoder}.request)
}

type requester struct {
	client  *egress.Client
	decoder text.Decoder
}

type requestIn struct {
	Method          string                    `json:"method" default:"GET" enum:"GET,POST,PUT,PATCH,DELETE,HEAD,OPTIONS"`
	URL             string                    `json:"url"`
	Headers         map[string]string         `json:"headers,omitempty"`
	Params          map[string]jsontext.Value `json:"params,omitempty"`
	JSONBody        jsontext.Value            `json:"json_body,omitempty"`
	Body            string                    `json:"body,omitempty"`
	Timeout         float64                   `json:"timeout,omitempty" range:"0.1,120"`
	MaxBytes        int64                     `json:"max_bytes" default:"200000" range:"1024,1e10"`
	FollowRedirects bool                      `json:"follow_redirects" default:"true"`
	Encoding        string                    `json:"encoding,omitempty"`
}

type requestOut struct {
	Status      int               `json:"status"`
	URL         string            `json:"url"`
	ContentType string            `json:"content_type"`
	Truncated   bool              `json:"truncated"`
	Note        string            `json:"note,omitempty"`
	Headers     map[string]string `json:"headers"`
	Body        string            `json:"body"`
	JSON        jsontext.Value    `json:"json,omitzero"`
}

func (r requester) request(ctx context.Context, in requestIn) (requestOut, error) {
	req, err := in.build()
	if err != nil {
		return requestOut{}, err
	}
	resp, err := r.client.Do(ctx, req)
	if err != nil {
		return requestOut{}, err
	}
	out := requestOut{
		Status: resp.Status, URL: resp.URL.Redacted(), ContentType: resp.Header.Get("Content-Type"),
		Truncated: resp.Truncated, Headers: map[string]string{},
	}
	for name, values := range resp.Header {
		if name != "Set-Cookie" {
			out.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
		}
	}
	out.Body, err = r.decode(resp, encodingOf(resp, in.Encoding))
	switch body := jsontext.Value(out.Body); {
	case err != nil && req.Writes: // an error would invite repeating what has been done
		out.Note = "the request was answered, but " + err.Error()
	case err != nil:
		return requestOut{}, tool.Errorf(tool.CodeOf(err), "the reply (status %d, type %q) is binary or garbled: %w; web_fetch reads documents", out.Status, out.ContentType, err)
	case out.Truncated:
		out.Body += text.CutMark
		out.Note = "raise max_bytes for more, or read it in parts with web_fetch"
	case (body.Kind() == '{' || body.Kind() == '[' || strings.Contains(out.ContentType, "json")) && body.IsValid():
		out.JSON = body
	}
	return out, nil
}

// decode drops the part of a character at which a body was cut.
func (r requester) decode(resp *egress.Response, encoding string) (body string, err error) {
	if !resp.Truncated {
		return r.decoder.Decode(resp.Body, encoding)
	}
	for drop := range utf8.UTFMax {
		if whole := resp.Body[:len(resp.Body)-drop]; encoding == "" && utf8.Valid(whole) {
			return r.decoder.Decode(whole, "")
		}
	}
	for drop := range utf8.UTFMax {
		if body, err = r.decoder.Decode(resp.Body[:len(resp.Body)-drop], encoding); err == nil {
			break
		}
	}
	return strings.TrimRight(body, "\uFFFD"), err
}

func (in requestIn) build() (egress.Request, error) {
	req := egress.Request{
		Method: in.Method, Header: http.Header{}, Body: []byte(in.Body),
		Timeout: time.Duration(in.Timeout * float64(time.Second)), CutAt: in.MaxBytes, StopAtRedirect: !in.FollowRedirects,
		Writes: in.Method != http.MethodGet && in.Method != http.MethodHead && in.Method != http.MethodOptions,
	}
	target, err := egress.ParseURL(in.URL)
	if err != nil {
		return req, err
	}
	target.RawQuery = mergeQuery(target.RawQuery, in.Params)
	req.URL = target.String()

	if in.JSONBody != nil {
		if in.Body != "" {
			return req, tool.Errorf(tool.Invalid, "give either json_body or body, not both")
		}
		req.Body = in.JSONBody
		if quoted := jsontext.Value(plain(in.JSONBody)); isContainer(quoted) {
			req.Body = quoted // models often send JSON as a string
		}
	}
	if in.JSONBody != nil || isContainer(req.Body) {
		req.Header.Set("Content-Type", "application/json")
	}
	for name, value := range in.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return req, tool.Errorf(tool.Invalid, "the header %.60q has a character that headers cannot hold, such as a line break; remove it", name)
		}
		req.Header.Set(name, value)
	}
	if in.Encoding != "" {
		_, err = text.Lookup(in.Encoding)
	}
	return req, err
}

// mergeQuery replaces the pairs that params names, and leaves the others as they were written.
func mergeQuery(query string, params map[string]jsontext.Value) string {
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return query == "" || params[name] != nil
	})
	for _, name := range slices.Sorted(maps.Keys(params)) {
		var values []jsontext.Value
		if tool.Unmarshal(params[name], &values) != nil {
			values = []jsontext.Value{params[name]}
		}
		for _, value := range values {
			pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(plain(value)))
		}
	}
	return strings.Join(pairs, "&")
}

// plain is a JSON string's content, or any other value as it was written.
func plain(value jsontext.Value) string {
	var s string
	if tool.Unmarshal(value, &s) != nil {
		return string(value)
	}
	return s
}

// isContainer reports whether data is a JSON object or array.
func isContainer(data jsontext.Value) bool {
	return (data.Kind() == '{' || data.Kind() == '[') && data.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
