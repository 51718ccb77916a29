package github

import (
	"cmp"
	"context"
	"strings"

	"magpie/internal/text"
	"magpie/internal/tool"
)

// repoFields are named alike by GitHub and in our results.
type repoFields struct {
	FullName    string   `json:"full_name"`
	Description string   `json:"description"`
	HTMLURL     string   `json:"html_url"`
	Language    string   `json:"language"`
	Topics      []string `json:"topics"`
	UpdatedAt   string   `json:"updated_at"`
	Archived    bool     `json:"archived"`
}

type wireRepo struct {
	repoFields
	Stars         int    `json:"stargazers_count"`
	Forks         int    `json:"forks_count"`
	OpenIssues    int    `json:"open_issues_count"`
	DefaultBranch string `json:"default_branch"`
	Homepage      string `json:"homepage"`
	License       struct {
		ID string `json:"spdx_id"`
	} `json:"license"`
}

type repo struct {
	repoFields
	Stars int `json:"stars"`
	Forks int `json:"forks"`
}

func (w wireRepo) repo() repo {
	// Some descriptions hold whole books.
	if short, cut := text.Cut(w.Description, 500); cut {
		w.Description = short + text.CutMark
	}
	return repo{w.repoFields, w.Stars, w.Forks}
}

type repoOut struct {
	repo
	OpenIssues    int    `json:"open_issues"`
	DefaultBranch string `json:"default_branch"`
	License       string `json:"license"`
	Homepage      string `json:"homepage"`
	RenamedFrom   string `json:"renamed_from,omitempty"`
}

func (s *Service) getRepo(ctx context.Context, in RepoName) (repoOut, error) {
	path, err := in.path()
	if err != nil {
		return repoOut{}, err
	}
	var w wireRepo
	if _, err := s.get(ctx, s.url(path, nil), &w); err != nil {
		return repoOut{}, err
	}
	out := repoOut{repo: w.repo(), OpenIssues: w.OpenIssues, DefaultBranch: w.DefaultBranch, License: w.License.ID, Homepage: w.Homepage}
	if asked := strings.TrimPrefix(path, "/repos/"); !strings.EqualFold(asked, w.FullName) {
		out.RenamedFrom = asked
	}
	return out, nil
}

// Search holds the arguments that both searches take.
type Search struct {
	Query   string `json:"query"`
	PerPage int    `json:"per_page,omitempty" range:"1,100"`
	Page    int    `json:"page" default:"1" range:"1,1000"`
}

type searchOut[Item any] struct {
	TotalCount int    `json:"total_count"`
	Incomplete bool   `json:"incomplete_results,omitzero"`
	Items      []Item `json:"items"`
	NextPage   int    `json:"next_page,omitzero"`
}

func search[Wire, Item any](ctx context.Context, s *Service, kind, sort string, in Search, convert func(Wire) Item) (searchOut[Item], error) {
	if strings.TrimSpace(in.Query) == "" {
		return searchOut[Item]{}, tool.Errorf(tool.Invalid, "query is empty; give words to search for")
	}
	query := pageQuery(in.Page, cmp.Or(in.PerPage, s.opts.PerPage))
	query.Set("q", in.Query)
	if sort != bestMatch {
		query.Set("sort", sort)
	}
	var reply searchOut[Wire]
	next, err := s.get(ctx, s.url("/search/"+kind, query), &reply)
	out := searchOut[Item]{TotalCount: reply.TotalCount, Incomplete: reply.Incomplete, NextPage: nextPage(in.Page, next)}
	for _, item := range reply.Items {
		out.Items = append(out.Items, convert(item))
	}
	return out, err
}

const bestMatch = "best-match"

type searchReposIn struct {
	Search
	Sort string `json:"sort" default:"stars" enum:"stars,forks,updated,help-wanted-issues,best-match"`
}

func (s *Service) searchRepos(ctx context.Context, in searchReposIn) (searchOut[repo], error) {
	return search(ctx, s, "repositories", in.Sort, in.Search, wireRepo.repo)
}

type codeHit struct {
	Repository string `json:"repository"`
	Path       string `json:"path"`
	HTMLURL    string `json:"html_url"`
}

func (s *Service) searchCode(ctx context.Context, in Search) (searchOut[codeHit], error) {
	type wireHit struct {
		Repository repoFields `json:"repository"`
		Path       string     `json:"path"`
		HTMLURL    string     `json:"html_url"`
	}
	return search(ctx, s, "code", bestMatch, in, func(w wireHit) codeHit { return codeHit{w.Repository.FullName, w.Path, w.HTMLURL} })
}
