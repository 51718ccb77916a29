package wake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

// DSHOptions says where DeepSeek Harness is, and which of its sessions to wake.
type DSHOptions struct {
	// URL is what "dsh web" prints, with or without its token.
	URL secret.String
	// Titles holds the words that mark a session's title. SessionID is used when none has one.
	Titles    []string
	SessionID string
}

// DSHAPI speaks both versions of the API: "session.list" up to 0.1.1, and "session/list" after.
type DSHAPI struct {
	opts  DSHOptions
	http  *http.Client
	later atomic.Bool
}

// NewDSHAPI returns a client that sends its requests through a copy of hc.
func NewDSHAPI(hc *http.Client, opts DSHOptions) *DSHAPI {
	withCookies := *hc
	withCookies.Jar, _ = cookiejar.New(nil) // it never fails
	withCookies.Timeout = 30 * time.Second
	withCookies.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &DSHAPI{opts: opts, http: &withCookies}
}

type dshSession struct {
	ID          string  `json:"sessionId"`
	UpdatedAt   float64 `json:"updatedAt"`
	Origin      string  `json:"origin"`
	Running     bool    `json:"running"`
	Dir         string  `json:"cwd"`
	Projections struct {
		Values struct {
			Title string `json:"title"`
		} `json:"values"`
	} `json:"projections"`
}

var errOtherVersion = errors.New("no such method")

// Session finds the session to wake: the newest, idle or not, whose title holds one of the words.
func (d *DSHAPI) Session(ctx context.Context) (string, error) {
	session, err := d.find(ctx)
	return session.ID, err
}

func (d *DSHAPI) find(ctx context.Context) (dshSession, error) {
	var list struct {
		Items []dshSession `json:"items"`
	}
	err := d.call(ctx, "list", map[string]any{}, &list)
	if errors.Is(err, errOtherVersion) {
		d.later.Store(!d.later.Load())
		err = d.call(ctx, "list", map[string]any{}, &list)
	}
	if err != nil {
		return dshSession{}, err
	}
	slices.SortStableFunc(list.Items, func(a, b dshSession) int { return cmp.Compare(b.UpdatedAt, a.UpdatedAt) })
	fallback := dshSession{ID: d.opts.SessionID}
	for _, s := range list.Items {
		title := strings.ToLower(s.Projections.Values.Title)
		if s.Origin != "subagent" && slices.ContainsFunc(d.opts.Titles, func(word string) bool { return strings.Contains(title, strings.ToLower(word)) }) {
			return s, nil
		}
		if s.ID == fallback.ID {
			fallback = s
		}
	}
	if fallback.ID == "" {
		return fallback, tool.Errorf(tool.NotFound, "no DSH session has %s in its title; rename one, set DSH_SESSION_ID, or send /new", strings.Join(d.opts.Titles, " or "))
	}
	return fallback, nil
}

// NewSession makes a session that is found from now on, in the folder of the one before.
func (d *DSHAPI) NewSession(ctx context.Context) error {
	if len(d.opts.Titles) == 0 {
		return tool.Errorf(tool.Disabled, "agent.dsh.titles is empty, so only DSH_SESSION_ID chooses the session")
	}
	old, err := d.find(ctx)
	if err != nil && tool.CodeOf(err) != tool.NotFound {
		return err
	}
	if err := d.cancel(ctx, old); err != nil {
		return err
	}
	request := map[string]any{}
	if old.Dir != "" {
		request["cwd"] = old.Dir
	}
	var created dshSession
	if err := d.call(ctx, "create", request, &created); err != nil {
		return err
	}
	return d.call(ctx, "rename", map[string]any{"sessionId": created.ID, "title": d.opts.Titles[0] + time.Now().Format(" 01-02 15:04")}, new(any))
}

// Prompt queues text in a session. The code is [tool.Unknown] if DSH may have taken it.
func (d *DSHAPI) Prompt(ctx context.Context, session, text string) error {
	request := map[string]any{"sessionId": session, "mode": "queue", "content": []tool.Block{tool.Text(text)}}
	if d.later.Load() {
		request["requestId"] = rand.Text()
	}
	return d.call(ctx, "prompt", request, new(any))
}

// Cancel stops what the session is doing.
func (d *DSHAPI) Cancel(ctx context.Context) error {
	session, err := d.find(ctx)
	if err != nil {
		return err
	}
	return d.cancel(ctx, session)
}

func (d *DSHAPI) cancel(ctx context.Context, session dshSession) error {
	if !session.Running {
		return nil
	}
	return d.call(ctx, "cancel", map[string]any{"sessionId": session.ID}, new(any))
}

func (d *DSHAPI) call(ctx context.Context, verb string, request map[string]any, value any) error {
	base, err := url.Parse(d.opts.URL.Reveal())
	if err != nil {
		return tool.Errorf(tool.Invalid, "DSH_API_URL is not an address such as http://127.0.0.1:3080")
	}
	token := base.Query().Get("token")
	base.Path, _, _ = strings.Cut(base.Path, "/api")
	base.Path, base.RawQuery = strings.TrimSuffix(base.Path, "/")+"/", ""

	method, payload := "session."+verb, request
	if d.later.Load() {
		argument := "request"
		if verb == "list" {
			argument = "_request"
		}
		method, payload = "session/"+verb, map[string]any{"args": map[string]any{argument: request}}
	}
	body, err := tool.Marshal(map[string]any{"type": "client-request", "rpcId": rand.Text(), "method": method, "payload": payload})
	if err != nil {
		return err
	}
	endpoint := base.JoinPath("api", method).String()
	status, answer, err := d.send(ctx, http.MethodPost, endpoint, body)
	if status == http.StatusUnauthorized && token != "" {
		base.RawQuery = url.Values{"token": {token}}.Encode()
		if _, _, err = d.send(ctx, http.MethodGet, base.String(), nil); err == nil {
			status, answer, err = d.send(ctx, http.MethodPost, endpoint, body)
		}
	}
	if op, ok := errors.AsType[*net.OpError](err); err != nil && verb == "prompt" && (!ok || op.Op != "dial") {
		return tool.Errorf(tool.Unknown, "DSH did not confirm that it got the message (%w); look at its session before sending it again", err)
	}
	if err != nil {
		return tool.Errorf(tool.Unavailable, "cannot reach DSH at %s: %w; start it with: dsh web", base.Host, err)
	}
	return readDSH(status, answer, value)
}

func (d *DSHAPI) send(ctx context.Context, method, address string, body []byte) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := d.http.Do(req)
	if err != nil {
		return 0, nil, errors.Unwrap(err) // without the address, which may hold the token
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, 64<<20))
	return resp.StatusCode, answer, err
}

func readDSH(status int, answer []byte, value any) error {
	var response struct {
		Result *struct {
			OK    bool           `json:"ok"`
			Value jsontext.Value `json:"value"`
			Error struct {
				Code    string `json:"code"`
				Message string `json:"message"`
			} `json:"error"`
		} `json:"result"`
	}
	switch {
	case status == http.StatusUnauthorized:
		return tool.Errorf(tool.Denied, "DSH wants its login token, which changes when it restarts; set DSH_API_URL to the whole address that dsh web prints")
	case status == http.StatusForbidden:
		return tool.Errorf(tool.Denied, "DSH answers only at a loopback address; set DSH_API_URL to one such as http://127.0.0.1:3080")
	case status == http.StatusNotFound:
		return tool.Errorf(tool.Unavailable, "DSH has %w; check DSH_API_URL", errOtherVersion)
	case tool.Unmarshal(answer, &response) != nil || response.Result == nil:
		return tool.Errorf(tool.Unavailable, "what answered at DSH_API_URL (HTTP %d) is not DSH's API", status)
	case !response.Result.OK:
		return tool.Errorf(tool.Unavailable, "DSH refused (%.60s): %.200s", response.Result.Error.Code, response.Result.Error.Message)
	case tool.Unmarshal(response.Result.Value, value) != nil:
		return tool.Errorf(tool.Unavailable, "DSH's answer cannot be read; its API may have changed again")
	}
	return nil
}
