package console

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"path"
	"strconv"
	"time"

	"magpie/internal/extract"
	"magpie/internal/kb"
	"magpie/internal/tool"
	"magpie/internal/tools/knowledge"
)

type documentPage struct {
	kb.Document
	Content string
	// Whole is set if Content is all of it. Only then can it be edited.
	Whole           bool
	Previous, Next  string
	Changed, Expiry time.Time
	Formerly        []kb.Former
}

// read returns the document that the visit names, and its content from offset on.
func (c *Console) read(v *visit, offset, limit int) (*kb.Base, kb.Document, string, error) {
	service, err := c.Knowledge()
	if err != nil {
		return nil, kb.Document{}, "", err
	}
	d, content, err := service.Base.Get(v.Context(), []string{kb.AllScopes}, kb.IDKey(v.number("id")), offset, limit)
	if tool.CodeOf(err) == tool.NotFound {
		err = tool.Errorf(tool.NotFound, "%s", v.say("This memory has been deleted or has expired.", "这条记忆已被删除或已过期。"))
	}
	return service.Base, d, content, err
}

func (c *Console) document(v *visit) error {
	offset := int(v.number("offset"))
	_, d, content, err := c.read(v, offset, mostShown)
	if err != nil {
		return err
	}
	p := documentPage{
		Document: d, Content: content, Whole: offset == 0 && d.Chars <= mostShown,
		Changed: time.UnixMilli(d.Updated), Expiry: time.UnixMilli(d.Expires), Formerly: kb.History(d),
	}
	if offset > 0 {
		p.Previous = v.place().With("offset", strconv.Itoa(max(0, offset-mostShown)))
	}
	if offset < d.Chars-mostShown {
		p.Next = v.place().With("offset", strconv.Itoa(offset+mostShown))
	}
	return v.page("document", p)
}

func (c *Console) editDocument(v *visit) error {
	base, seen, _, err := c.read(v, 0, 0)
	if err != nil {
		return err
	}
	seen.FirstChunk = v.number("version")
	if err := base.Revise(v.Context(), seen, v.field("title"), []string{v.field("tags")}, v.field("content")); err != nil {
		return err
	}
	return v.done("Saved.", "已保存。")
}

func (c *Console) remember(v *visit) error {
	_, err := use[knowledge.Added](v, "kb_remember", map[string]any{"content": v.field("content"), "scope": v.field("scope"), "tags": v.field("tags")})
	if err != nil {
		return err
	}
	return v.done("Remembered.", "记住了。")
}

func (c *Console) deleteDocument(v *visit) error {
	if _, err := use[knowledge.Deleted](v, "kb_delete", map[string]any{"key": kb.IDKey(v.number("id")), "scope": kb.AllScopes}); err != nil {
		return err
	}
	return v.done("Deleted.", "已删除。")
}

// upload learns one file, which is the whole body. The form is in the query.
func (c *Console) upload(v *visit) error {
	service, err := c.Knowledge()
	if err != nil {
		return err
	}
	name, limit := path.Base(v.field("name")), c.Config().Services.Knowledge.MaxContentBytes
	data, err := io.ReadAll(http.MaxBytesReader(v.w, v.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return tool.Errorf(tool.TooLarge, v.say("A file may have %s; services.knowledge.max_content_bytes sets that.",
			"单个文件不能超过 %s，可在 services.knowledge.max_content_bytes 中调整。"), size(limit))
	} else if err != nil {
		return tool.Errorf(tool.Cancelled, "the upload broke off: %w", err)
	}
	note := kb.Note{Scope: cmp.Or(v.field("scope"), tool.OwnerScope), Source: "upload:" + name, Tags: tool.SplitList(v.field("tags"))}
	// A browser gives no folder, so two files of one name may have nothing to do with each other.
	if _, _, err := service.Base.Get(v.Context(), []string{note.Scope}, "source:"+note.Source, 0, 0); err == nil && v.field("replace") == "" {
		return tool.Errorf(tool.Conflict, "%s", v.say("A file of this name is already here.", "已经有同名文件。"))
	}
	added, err := service.Learn(v.Context(), note, extract.Source{Name: name, Encoding: v.field("encoding"), Data: data})
	if err != nil {
		return err
	}
	return v.fragment("learnt", added)
}

func (c *Console) export(v *visit) error {
	service, err := c.Knowledge()
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", `attachment; filename="magpie-memory-`+time.Now().In(c.Config().Location).Format(time.DateOnly)+`.json"`)
	if _, err := service.Base.Export(v.Context(), v.w, []string{cmp.Or(v.field("scope"), kb.AllScopes)}, false); err != nil {
		c.Log.Warn("an export broke off", "error", err)
		panic(http.ErrAbortHandler) // or the browser would keep half a backup as if it were whole
	}
	return nil
}

func (c *Console) erase(v *visit) error {
	service, err := c.Knowledge()
	if err != nil {
		return err
	}
	scope := v.field("scope")
	if scope == tool.OwnerScope || scope == tool.PublicScope {
		return tool.Errorf(tool.Invalid, v.say("Only a person or a group is erased here. Use 'magpie kb forget --scope %s --yes'.",
			"这里只能抹除某个用户或群。请改用 magpie kb forget --scope %s --yes。"), scope)
	}
	erased, err := service.Base.Forget(v.Context(), scope)
	if err == nil {
		err = service.Base.Tidy(v.Context())
	}
	if err != nil {
		return err
	}
	return v.done("Erased %s.", "已抹除 %s。", v.count(erased, "memory", "memories", "条记忆"))
}
