package github

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"magpie/internal/egress"
	"magpie/internal/tool"
)

const (
	jsonType = "application/vnd.github+json"
	rawType  = "application/vnd.github.raw+json"
)

// RepoName is the pair of arguments that names a repository.
type RepoName struct {
	Owner string `json:"owner"`
	Repo  string `json:"repo"`
}

// path is the repository's path in the API. Models also put "owner/repo", or its URL, in either argument.
func (r RepoName) path() (string, error) {
	full := strings.TrimSpace(r.Owner) + "/" + strings.TrimSpace(r.Repo)
	for _, arg := range []string{r.Owner, r.Repo} {
		if arg = strings.Trim(arg, " /"); strings.Contains(arg, "/") {
			full = arg
			if u, err := egress.ParseURL(arg); err == nil && strings.TrimPrefix(u.Host, "www.") == "github.com" {
				segments := strings.Split(strings.Trim(u.Path, "/"), "/") // a link may lead to an issue or a file
				full = strings.Join(segments[:min(len(segments), 2)], "/")
			}
		}
	}
	owner, repo, _ := strings.Cut(strings.TrimSuffix(full, ".git"), "/")
	for _, name := range []string{owner, repo} {
		if strings.Trim(name, ".") == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
			return "", tool.Errorf(tool.Invalid, `%.100q does not name a repository; give owner and repo, such as "golang" and "go"`, full)
		}
	}
	return "/repos/" + owner + "/" + repo, nil
}

func (s *Service) url(path string, query url.Values) string {
	address := strings.TrimRight(s.opts.BaseURL, "/") + path
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	return address
}

// get decodes the reply at address into v and returns the address of the next page, if any.
func (s *Service) get(ctx context.Context, address string, v any) (next string, err error) {
	resp, err := s.send(ctx, egress.Request{URL: address}, jsonType)
	if err != nil {
		return "", err
	}
	for link := range strings.SplitSeq(resp.Header.Get("Link"), "<") {
		if target, params, _ := strings.Cut(link, ">"); strings.Contains(params, `rel="next"`) {
			next = s.onOwnHost(resp.URL, target)
		}
	}
	return next, resp.JSON(v)
}

// send follows the redirects of renamed repositories, and turns any refusal into an error.
func (s *Service) send(ctx context.Context, req egress.Request, accept string) (*egress.Response, error) {
	req.StopAtRedirect = true
	req.Header = http.Header{"Accept": {accept}}
	if req.Body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if s.opts.Token != "" {
		req.Header.Set("Authorization", "Bearer "+s.opts.Token.Reveal())
	}
	for hops := 0; ; hops++ {
		resp, err := s.client.Do(ctx, req)
		switch {
		case err != nil:
			return nil, err
		case resp.OK():
			return resp, nil
		case req.Writes && resp.Status >= http.StatusInternalServerError:
			return nil, tool.Errorf(tool.Unknown, "GitHub answered %d but may have made the change; check with github_list_issues before you repeat it", resp.Status)
		case resp.Status/100 != 3 || hops == 3:
			return nil, s.refusal(resp)
		}
		req.URL = s.onOwnHost(resp.URL, resp.Header.Get("Location"))
	}
}

// onOwnHost keeps an address that a reply gave on the configured host. A mirror passes on
// GitHub's own addresses, and the token must not follow any other.
func (s *Service) onOwnHost(from *url.URL, address string) string {
	target, err := from.Parse(address)
	if err != nil {
		return ""
	}
	if egress.SameOrigin(from, target) {
		return target.String()
	}
	return s.url("/"+strings.TrimPrefix(target.EscapedPath(), "/"), target.Query())
}

func (s *Service) refusal(resp *egress.Response) error {
	var reply struct {
		Message string         `json:"message"`
		Errors  jsontext.Value `json:"errors"`
	}
	if resp.JSON(&reply) != nil {
		reply.Message = http.StatusText(resp.Status)
	}
	said := fmt.Sprintf("%.300q", reply.Message)
	refused := resp.Status == http.StatusForbidden
	switch limited := resp.Header.Get("X-Ratelimit-Remaining") == "0" || resp.RetryAfter() > 0 || strings.Contains(reply.Message, "rate limit"); {
	case resp.Status == http.StatusTooManyRequests || refused && limited:
		return s.rateLimit(resp)
	case resp.Status == http.StatusUnauthorized:
		return tool.Errorf(tool.Denied, "GitHub says %s; the owner should set a valid token in %s", said, tokenSetting)
	case refused:
		return tool.Errorf(tool.Denied, "GitHub says %s; the owner should check that %s has the rights for this", said, tokenSetting)
	case resp.Status == http.StatusNotFound || resp.Status == http.StatusGone:
		return tool.Errorf(tool.NotFound, "GitHub says %s; check the names. A private repository looks the same unless %s may read it", said, tokenSetting)
	case resp.Status == http.StatusUnprocessableEntity:
		return tool.Errorf(tool.Invalid, "GitHub says %s %.500s; correct the arguments", said, string(reply.Errors))
	}
	return tool.Errorf(tool.Unavailable, "GitHub says %s: %w", said, resp.Err())
}

func (s *Service) rateLimit(resp *egress.Response) error {
	// Without either header GitHub's documentation asks for a minute.
	until := time.Now().Add(cmp.Or(resp.RetryAfter(), time.Minute))
	reset, err := strconv.ParseInt(resp.Header.Get("X-Ratelimit-Reset"), 10, 64)
	if err == nil && resp.RetryAfter() == 0 && resp.Header.Get("X-Ratelimit-Remaining") == "0" {
		until = time.Unix(reset, 0)
	}
	advice := ""
	if s.opts.Token == "" {
		advice = ", or have the owner set " + tokenSetting + " for a higher limit"
	}
	wait := max(time.Until(until).Round(time.Second), 0)
	return tool.Errorf(tool.RateLimited, "GitHub's rate limit is used up; retry at %s (in %v)%s", until.In(s.opts.Location).Format(time.RFC3339), wait, advice).
		WithDetail(map[string]float64{"retry_after_seconds": wait.Seconds()})
}

func pageQuery(page, size int) url.Values {
	return url.Values{"page": {strconv.Itoa(page)}, "per_page": {strconv.Itoa(size)}}
}

// nextPage is the number of the page after this one, or zero if there is none.
func nextPage(page int, next string) int {
	if next == "" {
		return 0
	}
	return page + 1
}
