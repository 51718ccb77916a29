package extract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"magpie/internal/tool"
)

const (
	maxPDFMemory = 256 << 20
	pdfsAtOnce   = 2
)

// pdfPool starts PDFium when the first PDF comes. It runs as WebAssembly with no access to
// files, in a fresh instance for each document. Compiling it takes seconds, so that is cached.
var pdfPool = sync.OnceValues(func() (pdfium.Pool, error) {
	defer debug.FreeOSMemory() // what the compiler used
	config := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(maxPDFMemory >> 16).
		WithCloseOnContextDone(true)
	if dir, err := os.UserCacheDir(); err == nil {
		if cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(dir, "magpie")); err == nil {
			config = config.WithCompilationCache(cache)
		}
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	ctx = experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return new(pdfMemory) }))
	return webassembly.Init(webassembly.Config{
		Context:       ctx,
		RuntimeConfig: config,
		MaxTotal:      pdfsAtOnce,
		FSConfig:      wazero.NewFSConfig(),
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
})

// pdfMemory grows in two steps at most. The runtime's own is copied at each of many, which
// takes four times the limit.
type pdfMemory []byte

func (m *pdfMemory) Reallocate(size uint64) []byte {
	if size > uint64(cap(*m)) {
		room := maxPDFMemory / 8
		if size > uint64(room) {
			room = maxPDFMemory
		}
		*m = append(make([]byte, 0, room), *m...)
	}
	*m = (*m)[:size]
	return *m
}

func (m *pdfMemory) Free() {}

func readPDF(ctx context.Context, data []byte) (Document, error) {
	if !strings.Contains(string(data[:min(len(data), 1024)]), "%PDF-") {
		return Document{}, damaged("PDF", errors.New("it has no PDF header"))
	}
	pool, err := pdfPool()
	if err != nil {
		return Document{}, fmt.Errorf("start PDFium: %w", err)
	}
	engine, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return Document{}, cmp.Or(checkProgress(ctx, 0), err)
	}
	kill := sync.OnceFunc(func() { _ = engine.Kill() })
	defer kill()
	defer context.AfterFunc(ctx, kill)()

	doc, err := pdfDocument(ctx, engine, data)
	switch {
	case ctx.Err() != nil:
		return Document{}, checkProgress(ctx, 0)
	case errors.Is(err, pdferrors.ErrPassword), errors.Is(err, pdferrors.ErrSecurity):
		return Document{}, tool.Errorf(tool.Unreadable, "the PDF is encrypted; save a copy without the password")
	case err != nil && strings.Contains(err.Error(), "wasm error"): // PDFium aborts when memory runs out
		return Document{}, tool.Errorf(tool.TooLarge, "the PDF unpacks to more than %d MiB or is damaged; split it or save it again", maxPDFMemory>>20)
	}
	return doc, damaged("PDF", err)
}

func pdfDocument(ctx context.Context, engine pdfium.Pdfium, data []byte) (Document, error) {
	file, err := engine.OpenDocument(&requests.OpenDocument{File: &data})
	if err != nil {
		return Document{}, err
	}
	pages, err := engine.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: file.Document})
	if err != nil {
		return Document{}, err
	}
	form, err := engine.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: file.Document})
	if err != nil {
		return Document{}, err
	}
	var texts []string
	size := 0
	for i := range pages.PageCount {
		at := requests.Page{ByIndex: &requests.PageByIndex{Document: file.Document, Index: i}}
		raw, err := pdfPageText(engine, at)
		var filled string
		if err == nil && form.FormType != enums.FPDF_FORMTYPE_NONE {
			filled, err = pdfFormText(engine, at)
		}
		if err != nil {
			return Document{}, fmt.Errorf("page %d: %w", i+1, err)
		}
		if page := strings.TrimSpace(rejoinLines(raw) + filled); page != "" {
			texts, size = append(texts, page), size+len(page)
		}
		if err := checkProgress(ctx, size); err != nil {
			return Document{}, err
		}
	}
	if isScan(texts) {
		return Document{}, tool.Errorf(tool.Unreadable, "the PDF has no text, so it is probably a scan; run OCR on it first")
	}
	doc := Document{Text: strings.Join(texts, "\n\n")}
	if blank := pages.PageCount - len(texts); blank > 0 {
		doc.Warning = fmt.Sprintf("%d of %d pages have no text; if they are scans, run OCR to read them", blank, pages.PageCount)
	}
	if title, err := engine.FPDF_GetMetaText(&requests.FPDF_GetMetaText{Document: file.Document, Tag: "Title"}); err == nil {
		doc.Title = ownTitle(title.Value)
	}
	return doc, nil
}

// isScan allows for the short watermark that scanner apps put on every page.
func isScan(pages []string) bool {
	if len(pages) > 1 && len(pages[0]) < 100 {
		return !slices.ContainsFunc(pages, func(page string) bool { return page != pages[0] })
	}
	return len(pages) == 0
}

// pdfPageText fetches the text in one call, where the library's GetPageText makes one for each character.
func pdfPageText(engine pdfium.Pdfium, page requests.Page) (string, error) {
	loaded, err := engine.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: page})
	if err != nil {
		return "", err
	}
	defer engine.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage}) //nolint:errcheck // the instance is discarded anyway
	chars, err := engine.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: loaded.TextPage})
	if err != nil || chars.Count <= 0 {
		return "", err
	}
	text, err := engine.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: loaded.TextPage, Count: chars.Count})
	if err != nil {
		return "", err
	}
	return text.Text, nil
}
