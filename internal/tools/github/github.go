// Package github offers the github_* tools. The token goes only to the configured base URL.
package github

import (
	"time"

	"magpie/internal/egress"
	"magpie/internal/secret"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Options are the settings of the GitHub tools.
type Options struct {
	BaseURL    string
	Token      secret.String
	AllowWrite bool
	PerPage    int
	Decoder    text.Decoder
	// Location is the zone in which the end of a rate limit is told.
	Location *time.Location
}

// Service answers the GitHub tools.
type Service struct {
	client *egress.Client
	opts   Options
}

// New returns the service.
func New(client *egress.Client, opts Options) *Service { return &Service{client, opts} }

const tokenSetting = "services.github.token"

// Tools returns the seven tools.
func (s *Service) Tools() []tool.Tool {
	hasToken := s.opts.Token != ""
	reads := func(name, description string) tool.Spec {
		spec := tool.Spec{Name: name, Description: description, Effect: tool.Reads, Reach: tool.Public}
		if hasToken {
			spec.Reach = tool.Account // private repositories
		}
		return spec
	}
	return []tool.Tool{
		tool.New(reads("github_search_repos", "Search GitHub repositories."), s.searchRepos),
		tool.New(reads("github_get_repo", "Details of a GitHub repository."), s.getRepo),
		tool.New(reads("github_list_issues", "List a GitHub repository's issues, newest first."), s.listIssues),
		tool.New(reads("github_get_issue", "Read a GitHub issue or pull request with its comments."), s.getIssue),
		tool.New(reads("github_get_file", "Read a file or list a folder of a GitHub repository."), s.getFile),
		tool.New(reads("github_search_code", "Search code on GitHub.").Needs(hasToken, tokenSetting), s.searchCode),
		tool.New(tool.Spec{
			Name: "github_create_issue", Description: "Open a GitHub issue.", Effect: tool.Adds, Reach: tool.Account,
		}.Needs(s.opts.AllowWrite, "services.github.allow_write").Needs(hasToken, tokenSetting), s.createIssue),
	}
}
