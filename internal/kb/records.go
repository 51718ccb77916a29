package kb

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/zone"
)

// record is a document in a file that is imported. Times are zero where the file has none.
type record struct {
	Note
	id               int64
	created, updated int64
	history          []Former
}

// recordVisitor gets what a file holds, in order.
type recordVisitor struct {
	document func(record) error
	// vector gets the chunks whose embeddings are of a known model.
	vector func(model string, c exportedChunk) error
	// read gets the number of bytes of the file that have been read.
	read func(int64)
}

// readRecords reads an export, an AstrBot-MCP database, or JSON records in lines or in an array.
func readRecords(ctx context.Context, path string, decoder text.Decoder, named string, v recordVisitor) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, 1<<16)
	if start, _ := in.Peek(16); string(start) == "SQLite format 3\x00" {
		return store.ReadPredecessor(ctx, path, func(d store.PredecessorDocument) error {
			return v.exported(exportedDocument{PredecessorDocument: d})
		})
	}
	// UTF-8 needs no decoding, so an export of any size can stream.
	_, err = io.Copy(io.Discard, transform.NewReader(io.NewSectionReader(file, 0, 1<<62), encoding.UTF8Validator))
	if err == nil && named == "" {
		if start, _ := in.Peek(3); string(start) == "\uFEFF" {
			_, _ = in.Discard(3) // they are buffered
		}
		return v.readJSON(in)
	}
	data, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	decoded, err := decoder.Decode(data, named)
	if err != nil {
		return err
	}
	return v.readJSON(strings.NewReader(decoded))
}

func (v recordVisitor) readJSON(in io.Reader) error {
	r := jsonReader{Decoder: jsontext.NewDecoder(in, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)), visitor: v}
	for {
		var err error
		switch r.PeekKind() {
		case '[':
			err = r.array(r.object)
		case 0:
			if _, err = r.ReadToken(); err == io.EOF { //nolint:errorlint // a wrapped one is an end in the middle
				if r.InputOffset() == 0 {
					return tool.Errorf(tool.Unreadable, "the file is empty")
				}
				return nil
			}
		default:
			err = r.object()
		}
		if _, broken := errors.AsType[*jsontext.SyntacticError](err); broken {
			return tool.Errorf(tool.Unreadable, "the JSON is broken or cut short after %d records (%w); import takes an export, AstrBot-MCP's database or JSON Lines", r.records, err)
		}
		if _, wrong := errors.AsType[*json.SemanticError](err); wrong {
			return tool.Errorf(tool.Unreadable, "record %d has a field of the wrong type (%w)", r.records+1, err)
		}
		if err != nil {
			return err
		}
	}
}

type jsonReader struct {
	*jsontext.Decoder
	visitor recordVisitor
	records int
}

func (r *jsonReader) array(item func() error) error {
	if token, err := r.ReadToken(); err != nil || token.Kind() != '[' {
		return cmp.Or[error](err, tool.Errorf(tool.Unreadable, "documents and chunks must be arrays"))
	}
	for r.PeekKind() != ']' {
		if err := item(); err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

// object reads a whole export or one record: only its members tell which.
func (r *jsonReader) object() error {
	if token, err := r.ReadToken(); err != nil || token.Kind() != '{' {
		return cmp.Or[error](err, tool.Errorf(tool.Unreadable, `record %d is not an object such as {"id":"a","title":"…","text":"…"}`, r.records+1))
	}
	fields, isExport := map[string]string{}, false
	for r.PeekKind() != '}' {
		token, err := r.ReadToken()
		if err != nil {
			return err
		}
		switch name := token.String(); {
		case name == "documents":
			isExport, err = true, r.array(r.document)
		case name == "chunks" && isExport:
			err = r.array(func() error { return r.chunk(fields["embedding_model"]) })
		default:
			fields[name], err = r.text()
		}
		if err != nil {
			return err
		}
	}
	if _, err := r.ReadToken(); err != nil {
		return err
	}
	if isExport {
		if version := fields["version"]; version != "1" {
			return tool.Errorf(tool.Unreadable, "this magpie reads exports of version 1, not %.20q", version)
		}
		return nil
	}
	_, hasText := fields["text"]
	if _, hasContent := fields["content"]; !hasText && !hasContent {
		return tool.Errorf(tool.Unreadable, `record %d has no "text"`, r.records+1)
	}
	defer r.count()
	return r.visitor.document(record{
		Source: cmp.Or(fields["id"], fields["_id"], fields["source"]), Title: fields["title"],
		Content: cmp.Or(fields["text"], fields["content"]), Tags: []string{fields["tags"]},
	})
}

func (r *jsonReader) count() {
	r.records++
	r.visitor.read(r.InputOffset())
}

// text reads any value as text: a string's content, a list joined by commas, or the JSON itself.
func (r *jsonReader) text() (string, error) {
	value, err := r.ReadValue()
	var list []string
	switch {
	case err != nil, value.Kind() == 'n':
		return "", err
	case value.Kind() == '"':
		unquoted, _ := jsontext.AppendUnquote(make([]byte, 0, len(value)), value) // what is invalid is replaced
		return string(unquoted), nil
	case value.Kind() == '[' && tool.Unmarshal(value, &list) == nil:
		return strings.Join(list, ","), nil
	}
	return string(value), nil
}

func (r *jsonReader) document() error {
	var d exportedDocument
	if err := json.UnmarshalDecode(r.Decoder, &d); err != nil {
		return err
	}
	defer r.count()
	return r.visitor.exported(d)
}

func (r *jsonReader) chunk(model string) error {
	defer func() { r.visitor.read(r.InputOffset()) }()
	if model == "" {
		return r.SkipValue()
	}
	var c exportedChunk
	if err := json.UnmarshalDecode(r.Decoder, &c); err != nil || c.Embedding == "" {
		return err
	}
	return r.visitor.vector(model, c)
}

func (v recordVisitor) exported(d exportedDocument) error {
	var times [3]int64
	for i, written := range []string{d.Created, d.Updated, d.Expires} {
		if t, _, err := zone.ParseISO("", written, time.UTC); err == nil {
			times[i] = t.UnixMilli()
		} else if written != "" {
			return tool.Errorf(tool.Unreadable, "document %d has the time %.40q, which is not of the form 2026-01-02T15:04:05+00:00", d.ID, written)
		}
	}
	return v.document(record{
		Note{Scope: d.Scope, Source: d.Source, Title: d.Title, Content: d.Content, Tags: []string{d.Tags}, Expires: times[2], Stamp: d.Stamp},
		d.ID, times[0], times[1], d.History,
	})
}

// name tells the user which record is meant, the nth of its file.
func (r record) name(n int) string {
	if r.Source == "" {
		return "record " + strconv.Itoa(n)
	}
	return fmt.Sprintf("record %d (%.80s)", n, r.Source)
}
