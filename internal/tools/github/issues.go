package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"magpie/internal/egress"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// issuesPerRequest is more than most callers want, since pull requests are dropped from it.
	issuesPerRequest = 50
	maxListRequests  = 6
	commentsPerPage  = 20
	maxBodyChars     = 20_000
	maxCommentChars  = 4_000
)

// issueFields are named alike by GitHub and in our results.
type issueFields struct {
	Number    int    `json:"number"`
	Title     string `json:"title"`
	State     string `json:"state"`
	Comments  int    `json:"comments"`
	CreatedAt string `json:"created_at"`
	UpdatedAt string `json:"updated_at"`
	HTMLURL   string `json:"html_url"`
}

// wireIssue is also the shape of a comment.
type wireIssue struct {
	issueFields
	Body string `json:"body"`
	User struct {
		Login string `json:"login"`
	} `json:"user"`
	Labels []struct {
		Name string `json:"name"`
	} `json:"labels"`
	PullRequest *struct{} `json:"pull_request"`
}

type issue struct {
	issueFields
	Author        string   `json:"author"`
	Labels        []string `json:"labels"`
	IsPullRequest bool     `json:"is_pull_request"`
}

func (w wireIssue) issue() issue {
	out := issue{issueFields: w.issueFields, Author: w.User.Login, IsPullRequest: w.PullRequest != nil}
	for _, label := range w.Labels {
		out.Labels = append(out.Labels, label.Name)
	}
	return out
}

func (w wireIssue) bodyUpTo(chars int) string {
	body, cut := text.Cut(w.Body, chars)
	if cut {
		body += text.CutMark + " The rest is at " + w.HTMLURL
	}
	return body
}

type listIssuesIn struct {
	RepoName
	State        string    `json:"state" default:"open" enum:"open,closed,all"`
	Labels       tool.List `json:"labels,omitempty"`
	IncludePulls bool      `json:"include_pulls,omitempty"`
	PerPage      int       `json:"per_page,omitempty" range:"1,100"`
	Cursor       string    `json:"cursor,omitempty"`
}

type listIssuesOut struct {
	Count      int     `json:"count"`
	Items      []issue `json:"items"`
	NextCursor string  `json:"next_cursor,omitempty"`
}

func (s *Service) listIssues(ctx context.Context, in listIssuesIn) (listIssuesOut, error) {
	path, err := in.path()
	if err != nil {
		return listIssuesOut{}, err
	}
	at, err := parseCursor(in.Cursor)
	if err != nil {
		return listIssuesOut{}, err
	}
	query := pageQuery(at.page, issuesPerRequest)
	if at.after != "" {
		query.Set("after", at.after)
	}
	query.Set("state", in.State)
	if len(in.Labels) > 0 {
		query.Set("labels", strings.Join(in.Labels, ","))
	}
	var out listIssuesOut
	wanted, next := cmp.Or(in.PerPage, s.opts.PerPage), s.url(path+"/issues", query)
	for requests := 0; next != "" && out.Count < wanted && requests < maxListRequests; requests++ {
		var items []wireIssue
		if next, err = s.get(ctx, next, &items); err != nil {
			return listIssuesOut{}, err
		}
		for i := at.passed; i < len(items); i++ {
			if items[i].PullRequest != nil && !in.IncludePulls {
				continue
			}
			if out.Count == wanted {
				out.NextCursor = cursor{at.page, i, at.after}.String()
				return out, nil
			}
			out.Items, out.Count = append(out.Items, items[i].issue()), out.Count+1
		}
		at = at.following(next)
	}
	if next != "" {
		out.NextCursor = at.String()
	}
	return out, nil
}

type getIssueIn struct {
	RepoName
	Number int `json:"number" alias:"issue_number"`
	Page   int `json:"page" default:"1" range:"1,10000" jsonschema:"of comments"`
}

type getIssueOut struct {
	issue
	Body        string    `json:"body"`
	CommentList []comment `json:"comment_list"`
	NextPage    int       `json:"next_page,omitzero"`
}

type comment struct {
	Author    string `json:"author"`
	CreatedAt string `json:"created_at"`
	Body      string `json:"body"`
}

func (s *Service) getIssue(ctx context.Context, in getIssueIn) (getIssueOut, error) {
	path, err := in.path()
	if err != nil {
		return getIssueOut{}, err
	}
	path = fmt.Sprintf("%s/issues/%d", path, in.Number)
	var w wireIssue
	if _, err := s.get(ctx, s.url(path, nil), &w); err != nil {
		return getIssueOut{}, err
	}
	out := getIssueOut{issue: w.issue(), Body: w.bodyUpTo(maxBodyChars)}
	if w.Comments == 0 {
		return out, nil
	}
	var comments []wireIssue
	next, err := s.get(ctx, s.url(path+"/comments", pageQuery(in.Page, commentsPerPage)), &comments)
	for _, c := range comments {
		out.CommentList = append(out.CommentList, comment{c.User.Login, c.CreatedAt, c.bodyUpTo(maxCommentChars)})
	}
	out.NextPage = nextPage(in.Page, next)
	return out, err
}

type createIssueIn struct {
	RepoName
	Title  string   `json:"title"`
	Body   string   `json:"body,omitempty"`
	Labels []string `json:"labels,omitempty"`
}

func (s *Service) createIssue(ctx context.Context, in createIssueIn) (issue, error) {
	path, err := in.path()
	if err != nil {
		return issue{}, err
	}
	if strings.TrimSpace(in.Title) == "" {
		return issue{}, tool.Errorf(tool.Invalid, "title is empty; an issue needs one")
	}
	body, err := tool.Marshal(map[string]any{"title": in.Title, "body": in.Body, "labels": in.Labels})
	if err != nil {
		return issue{}, err
	}
	resp, err := s.send(ctx, egress.Request{Method: http.MethodPost, URL: s.url(path+"/issues", nil), Body: body, Writes: true}, jsonType)
	if err != nil {
		return issue{}, err
	}
	var created wireIssue
	if resp.JSON(&created) != nil {
		return issue{}, tool.Errorf(tool.Unknown, "GitHub took the issue but its answer cannot be read; check with github_list_issues before you repeat it")
	}
	return created.issue(), nil
}
