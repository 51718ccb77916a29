package onebot

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

// httpAPI sends actions as HTTP requests.
type httpAPI struct {
	base   string
	token  secret.String
	client *http.Client
}

func newHTTPAPI(opts Options) httpAPI { return httpAPI{opts.URL, opts.Token, directClient()} }

// directClient uses no proxy, since NapCat is a neighbour, and follows no redirect, which would
// send an action twice.
func directClient() *http.Client {
	return &http.Client{
		// Node closes an idle connection after 5 s; a send that met that moment would have no known outcome.
		Transport:     &http.Transport{IdleConnTimeout: 2 * time.Second, MaxIdleConnsPerHost: 16},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func authorization(token secret.String) http.Header {
	if token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + token.Reveal()}}
}

func (a httpAPI) Call(ctx context.Context, request Request) (jsontext.Value, error) {
	post, err := a.post(ctx, request)
	if err != nil {
		return nil, &Refusal{Message: withoutURL(err).Error()}
	}
	response, err := a.client.Do(post)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return nil, fmt.Errorf("%w: %w", ErrDown, op)
	}
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w (%w)", ErrBroke, withoutURL(err))
	}
	if err != nil {
		return nil, silence(ctx)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case refusesToken(response):
		return nil, errToken
	case status >= http.StatusInternalServerError: // perhaps a proxy that gave up waiting
		return nil, fmt.Errorf("%w: HTTP status %d", ErrUnknown, status)
	case status == http.StatusUpgradeRequired:
		return nil, &Refusal{status, "this port speaks WebSocket, so its address starts with ws://"}
	case status != http.StatusOK:
		return nil, &Refusal{status, "HTTP " + response.Status}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxFrame+1)) // what broke off does not decode
	if len(body) > maxFrame {
		return nil, errHuge
	}
	r, err := decode[reply](body)
	if err != nil {
		return nil, errForm
	}
	return r.outcome()
}

func (a httpAPI) post(ctx context.Context, request Request) (*http.Request, error) {
	address, err := url.JoinPath(a.base, request.Action)
	if err != nil {
		return nil, err
	}
	body, err := tool.Marshal(request.Params)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header = authorization(a.token)
	post.Header.Set("Content-Type", "application/json")
	return post, nil
}
