package extract

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"magpie/internal/tool"
)

const (
	maxUnpacked = 256 << 20
	maxXMLDepth = 500
	maxXMLToken = 16 << 20
)

// officeFile is the zip archive of XML parts that a DOCX or XLSX file is.
type officeFile map[string]*zip.File

func readOffice(ctx context.Context, data []byte) (doc Document, err error) {
	file, err := openOffice(data)
	if err != nil {
		return Document{}, damaged("Office", err)
	}
	switch main := file.mainPart(ctx); path.Dir(main) {
	case "word":
		doc.Text, err = readDOCX(ctx, file, main)
		err = damaged("DOCX", err)
	case "xl":
		doc, err = readXLSX(ctx, file, data)
		err = damaged("XLSX", err)
	default:
		err = tool.Errorf(tool.Unreadable, "this is not a DOCX or XLSX document; export slides and other documents as PDF, and unpack an archive")
	}
	if err != nil {
		return Document{}, err
	}
	if doc.Text == "" {
		return Document{}, tool.Errorf(tool.Unreadable, "the document has no text; %s", cmp.Or(doc.Warning, "if it holds pictures of pages, run OCR on it first"))
	}
	doc.Title = file.title(ctx)
	return doc, nil
}

// openOffice relies on archive/zip to refuse a part that is longer than it claims.
func openOffice(data []byte) (officeFile, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	// Real documents pack some 10 to 40 times, and only small ones much more.
	limit := min(maxUnpacked, max(32<<20, 200*uint64(len(data))))
	file, room := officeFile{}, limit
	for _, part := range archive.File {
		if part.UncompressedSize64 > room {
			return nil, tool.Errorf(tool.TooLarge, "the file unpacks to more than %d MiB, which is too much for its size or for one document; split it or save it again", limit>>20)
		}
		room -= part.UncompressedSize64
		file[partName(part.Name)] = part
	}
	return file, nil
}

// partName is the one spelling of a name that writers give in any case and with either slash.
func partName(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

func (f officeFile) mainPart(ctx context.Context) string {
	var main string
	_ = f.scan(ctx, "_rels/.rels", func(_ []string, token xml.Token) error {
		if start, ok := token.(xml.StartElement); ok && strings.HasSuffix(xmlAttr(start, "Type"), "/officeDocument") {
			main = partName(xmlAttr(start, "Target"))
		}
		return nil
	})
	for _, name := range []string{main, "word/document.xml", "xl/workbook.xml"} {
		if f[name] != nil {
			return name
		}
	}
	return ""
}

func (f officeFile) title(ctx context.Context) string {
	var title []byte
	_ = f.scan(ctx, "docprops/core.xml", func(open []string, token xml.Token) error {
		if chars, ok := token.(xml.CharData); ok && within(open, "title") && len(title) < 1000 {
			title = append(title, chars...)
		}
		return nil
	})
	return ownTitle(string(title))
}

// scan streams a part, if there is one. Open names the elements around each token, without
// prefixes; for a start or end tag the last of them is the tag's own.
func (f officeFile) scan(ctx context.Context, name string, visit func(open []string, token xml.Token) error) error {
	if f[name] == nil {
		return nil
	}
	part, err := f[name].Open()
	if err != nil {
		return err
	}
	defer part.Close()
	var open []string
	input := &io.LimitedReader{R: part}
	for decoder := xml.NewDecoder(input); ; {
		input.N = maxXMLToken
		token, err := decoder.RawToken()
		if input.N == 0 {
			return tool.Errorf(tool.TooLarge, "the file unpacks to a single piece of more than %d MiB; save it again", maxXMLToken>>20)
		}
		if errors.Is(err, io.EOF) && len(open) == 0 {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if start, ok := token.(xml.StartElement); ok {
			open = append(open, start.Name.Local)
		}
		end, isEnd := token.(xml.EndElement)
		if isEnd && !within(open, end.Name.Local) || len(open) > maxXMLDepth {
			return fmt.Errorf("%s: elements are nested wrongly or too deeply", name)
		}
		if err := checkProgress(ctx, 0); err != nil {
			return err
		}
		if err := visit(open, token); err != nil {
			return err
		}
		if isEnd {
			open = open[:len(open)-1]
		}
	}
}

// within reports whether the innermost open elements are names.
func within(open []string, names ...string) bool {
	return len(open) >= len(names) && slices.Equal(open[len(open)-len(names):], names)
}

func xmlAttr(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}

// tableRow is a row as one line, with tabs between its cells. It is empty if they all are.
func tableRow(cells []string) string {
	for i, cell := range cells {
		if cell = strings.TrimSpace(cell); strings.ContainsAny(cell, "\t\r\n") {
			cell = strings.Join(strings.Fields(cell), " ")
		}
		cells[i] = cell
	}
	return strings.TrimRight(strings.Join(cells, "\t"), "\t")
}
