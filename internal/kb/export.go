package kb

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"magpie/internal/kb/vector"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// exportedDocument and exportedChunk extend the export of AstrBot-MCP.
type exportedDocument struct {
	store.PredecessorDocument
	Scope   string   `json:"scope"`
	Expires string   `json:"expires_at,omitzero"`
	Stamp   string   `json:"stamp,omitzero"`
	History []Former `json:"history,omitempty"`
}

type exportedChunk struct {
	ID       int64  `json:"id"`
	Document int64  `json:"doc_id"`
	Ordinal  int    `json:"ordinal"`
	Content  string `json:"content"`
	// Embedding is a JSON array, inside a string.
	Embedding string `json:"embedding,omitzero"`
}

// ExportStart is how every export begins.
const ExportStart = `{"version":1,"exported_at":`

// Export writes all that scopes hold at one moment as JSON, a document to a line,
// and returns the number of documents.
func (b *Base) Export(ctx context.Context, w io.Writer, scopes []string, withVectors bool) (documents int, err error) {
	if err := b.adopt(ctx); err != nil {
		return 0, err
	}
	var model string
	if withVectors {
		if model, err = b.db.FullestModel(ctx); err != nil {
			return 0, err
		}
	}
	out := &listWriter{Writer: bufio.NewWriterSize(w, 1<<16)}
	name, _ := tool.Marshal(model)
	fmt.Fprintf(out, `%s%q,"embedding_model":%s,"documents":[`, ExportStart, Timestamp(now()), name)
	err = b.db.Export(ctx, scopes, now(), func(each func(string, func(store.Exported) error) error) error {
		var content strings.Builder
		err := each("", func(e store.Exported) error {
			d := e.Document
			if content.WriteString(e.Text[e.Overlap:]); e.ID < d.FirstChunk+int64(d.Chunks)-1 {
				return nil
			}
			defer content.Reset()
			return out.item(exportedDocument{store.PredecessorDocument{
				ID: d.ID, Source: d.Source, Title: d.Title, Content: content.String(), Tags: strings.Join(d.Tags, ","),
				Hash: d.Hash, Created: Timestamp(d.Created), Updated: Timestamp(d.Updated),
			}, d.Scope, Timestamp(d.Expires), d.Stamp, History(d)})
		})
		if err != nil {
			return err
		}
		documents, out.items = out.items, 0
		fmt.Fprint(out, "\n],\"chunks\":[")
		return each(model, func(e store.Exported) error {
			c := exportedChunk{ID: e.ID, Document: e.Document.ID, Ordinal: int(e.ID - e.Document.FirstChunk), Content: e.Text}
			if len(e.Vector) > 0 {
				numbers, _ := tool.Marshal(vector.Decode(nil, e.Vector)) // they came from JSON
				c.Embedding = string(numbers)
			}
			return out.item(c)
		})
	})
	if err != nil {
		return 0, err
	}
	fmt.Fprint(out, "\n]}\n")
	return documents, out.Flush()
}

// listWriter writes the items of a JSON array.
type listWriter struct {
	*bufio.Writer
	items int
}

func (w *listWriter) item(v any) error {
	encoded, err := tool.Marshal(v)
	if err != nil {
		return err
	}
	separator := ",\n"
	if w.items++; w.items == 1 {
		separator = "\n"
	}
	_, err = fmt.Fprintf(w, "%s%s", separator, []byte(encoded))
	return err
}
