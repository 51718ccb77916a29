package github

import (
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"net/url"
	"strings"

	"magpie/internal/egress"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	charsPerRead = 30_000
	// maxFolderEntries is where GitHub stops listing.
	maxFolderEntries = 1000
)

type getFileIn struct {
	RepoName
	Path     string `json:"path,omitempty"`
	Ref      string `json:"ref,omitempty"`
	Offset   int    `json:"offset,omitempty" range:"0,1e9"`
	Encoding string `json:"encoding,omitempty"`
}

type entry struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Size int    `json:"size"`
}

type folderOut struct {
	Type    string  `json:"type"`
	Path    string  `json:"path"`
	Entries []entry `json:"entries"`
	Note    string  `json:"note,omitempty"`
}

// fileFields are named alike by GitHub and in our results.
type fileFields struct {
	Type        string `json:"type"`
	Path        string `json:"path"`
	Size        int    `json:"size"`
	SHA         string `json:"sha"`
	DownloadURL string `json:"download_url"`
	Target      string `json:"target,omitempty"` // of a symbolic link
	Submodule   string `json:"submodule_git_url,omitempty"`
}

type fileOut struct {
	fileFields
	text.Position
	Content string `json:"content"`
}

func (s *Service) getFile(ctx context.Context, in getFileIn) (any, error) {
	address, err := s.contentsURL(in)
	if err != nil {
		return nil, err
	}
	resp, err := s.send(ctx, egress.Request{URL: address}, jsonType)
	if err != nil {
		return nil, err
	}
	if jsontext.Value(resp.Body).Kind() == '[' {
		out := folderOut{Type: "directory", Path: in.Path}
		err := resp.JSON(&out.Entries)
		if len(out.Entries) >= maxFolderEntries {
			out.Note = "GitHub lists only the first 1,000 entries; others can still be read by their path"
		}
		return out, err
	}
	var file struct {
		fileFields
		Encoding string `json:"encoding"`
		Content  string `json:"content"`
	}
	if err := resp.JSON(&file); err != nil {
		return nil, err
	}
	file.DownloadURL, _, _ = strings.Cut(file.DownloadURL, "?") // a private file's holds a token
	data, err := base64.StdEncoding.DecodeString(file.Content)
	if err != nil || file.Encoding == "none" { // GitHub leaves out content above 1 MB
		if resp, err = s.send(ctx, egress.Request{URL: address}, rawType); err != nil {
			return nil, err
		}
		data = resp.Body
	}
	content, err := s.opts.Decoder.Decode(data, in.Encoding)
	if err != nil {
		return nil, tool.Errorf(tool.CodeOf(err), "%s (%d bytes, at %s): %w", file.Path, file.Size, file.DownloadURL, err)
	}
	out := fileOut{fileFields: file.fileFields}
	out.Content, out.Position = text.Excerpt(content, in.Offset, charsPerRead)
	return out, nil
}

func (s *Service) contentsURL(in getFileIn) (string, error) {
	path, err := in.path()
	if err != nil {
		return "", err
	}
	segments := []string{path, "contents"}
	for segment := range strings.SplitSeq(strings.ReplaceAll(in.Path, `\`, "/"), "/") {
		if segment == ".." {
			return "", tool.Errorf(tool.Invalid, `path may not contain ".."; give it from the top of the repository`)
		}
		if segment != "" && segment != "." {
			segments = append(segments, url.PathEscape(segment))
		}
	}
	query := url.Values{}
	if in.Ref != "" {
		query.Set("ref", in.Ref)
	}
	return s.url(strings.Join(segments, "/"), query), nil
}
