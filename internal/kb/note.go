package kb

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"magpie/internal/kb/chunk"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Never, as the expiry of a [Note], takes away the one that its document has.
const Never = -1

// ErrEmpty is the cause of refusing a note that has no content.
var ErrEmpty = errors.New("there is no text to store")

// Note is a text to store. A title, tags or an expiry that it lacks stay as they are.
type Note struct {
	Scope string
	// Source names the document within its scope. If it is empty, the content gives one.
	Source  string
	Title   string
	Content string
	Tags    []string
	// Expires is in Unix milliseconds.
	Expires int64
	// Stamp tells whether the file behind the note has changed. See [Base.Unchanged].
	Stamp string
}

// MaxTitleChars is the longest title.
const MaxTitleChars = 500

const (
	maxSourceBytes = 2000
	maxTags        = 64
	maxTagChars    = 100
)

// draft is a note that has been checked and cut, which is done before the database is locked.
type draft struct {
	store.Document
	chunks []store.Chunk
}

func (o Options) draft(n Note) (*draft, error) {
	if err := tool.CheckScope(n.Scope); err != nil {
		return nil, err
	}
	content := clean(n.Content)
	sum := sha256.Sum256([]byte(content))
	d := &draft{
		Scope: n.Scope, Source: clean(n.Source), Title: clean(n.Title), Tags: tidyTags(n.Tags),
		Hash: hex.EncodeToString(sum[:]), Stamp: n.Stamp, Chars: utf8.RuneCountInString(content), Expires: n.Expires,
	}
	if d.Source == "" {
		d.Source = sourceOf(d.Hash)
	}
	switch {
	case content == "":
		return nil, tool.Errorf(tool.Invalid, "%w", ErrEmpty)
	case int64(len(content)) > o.MaxBytes:
		return nil, tool.Errorf(tool.TooLarge, "the text has %d bytes, and a document at most %d; split it, or raise services.knowledge.max_content_bytes", len(content), o.MaxBytes)
	case utf8.RuneCountInString(d.Title) > MaxTitleChars:
		return nil, tool.Errorf(tool.TooLarge, "a title has at most %d characters; put the rest in the content", MaxTitleChars)
	case len(d.Source) > maxSourceBytes:
		return nil, tool.Errorf(tool.TooLarge, "a source has at most %d bytes; give a shorter one", maxSourceBytes)
	}
	if err := checkTags(d.Tags); err != nil {
		return nil, err
	}
	for c := range chunk.Split(content, o.ChunkSize, o.ChunkOverlap) {
		if len(d.chunks) == o.MaxChunks {
			return nil, tool.Errorf(tool.TooLarge, "the text makes more than %d chunks; split it, or raise services.knowledge.max_chunks_per_doc", o.MaxChunks)
		}
		d.chunks = append(d.chunks, store.Chunk{Text: c.Text, Overlap: c.Overlap, Heading: c.Heading})
	}
	return d, nil
}

// sourceOf is the source of a text that was given none, as AstrBot-MCP names it.
func sourceOf(hash string) string { return "text:" + hash[:16] }

// clean makes text that both databases can hold.
func clean(s string) string {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	return strings.TrimSpace(strings.ReplaceAll(s, "\x00", ""))
}

// tidyTags returns each tag once, in order.
func tidyTags(lists ...[]string) []string {
	tags := tool.SplitList(clean(strings.Join(slices.Concat(lists...), ",")))
	slices.Sort(tags)
	return slices.Compact(tags)
}

func checkTags(tags []string) error {
	if len(tags) > maxTags || slices.ContainsFunc(tags, func(t string) bool { return utf8.RuneCountInString(t) > maxTagChars }) {
		return tool.Errorf(tool.TooLarge, "a document has at most %d tags of %d characters each; give fewer or shorter ones", maxTags, maxTagChars)
	}
	return nil
}
