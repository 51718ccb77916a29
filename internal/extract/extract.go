// Package extract gives the text of a document: plain text, Markdown, CSV, HTML, PDF, DOCX or
// XLSX. What cannot be read gets an error that names the cause, never a part of its text.
package extract

import (
	"bytes"
	"context"
	"errors"
	"mime"
	"path"
	"slices"
	"strings"

	"magpie/internal/text"
	"magpie/internal/tool"
)

// maxText bounds the text of a PDF, DOCX or XLSX file, which can be far larger than the file.
const maxText = 64 << 20

// Source is content to read. Name or ContentType is enough.
type Source struct {
	// Name is a file name, or the path of a URL.
	Name string
	// ContentType may carry a charset.
	ContentType string
	// Encoding overrides that charset.
	Encoding string
	Data     []byte
}

// Document is what a source says.
type Document struct {
	// Title is empty if the document gives none.
	Title string
	// Text has LF line ends. Headings and sheet names are marked as in Markdown.
	Text string
	// Warning says what in the document could not be read, such as scanned pages among others.
	Warning string
}

type format int

const (
	unknownFormat format = iota
	plainFormat
	markdownFormat
	htmlFormat
	pdfFormat
	officeFormat
	otherOfficeFormat
)

// Read returns the title and text of a source. What has no known format is read as plain text.
func Read(ctx context.Context, decoder text.Decoder, source Source) (Document, error) {
	mediaType, params, _ := mime.ParseMediaType(source.ContentType)
	if source.Encoding == "" {
		if _, err := text.Lookup(params["charset"]); err == nil {
			source.Encoding = params["charset"]
		}
	}
	switch format := formatOf(source, mediaType); format {
	case pdfFormat:
		return readPDF(ctx, source.Data)
	case officeFormat:
		return readOffice(ctx, source.Data)
	case otherOfficeFormat:
		return Document{}, tool.Errorf(tool.Unreadable,
			"this Office file has a password or is in an old format (.doc, .xls, .ppt, .wps); save it as .docx, .xlsx or PDF without a password")
	case htmlFormat:
		return readPage(decoder, source)
	default:
		return readPlain(decoder, source, format)
	}
}

// Supported reports whether a file's name promises text that is worth learning.
func Supported(name string) bool {
	format := formatOfName(name)
	return format != unknownFormat && format != otherOfficeFormat
}

// IsDocument reports whether a file's name is that of a PDF or Office file, whose bytes are not text.
func IsDocument(name string) bool { return formatOfName(name) >= pdfFormat }

// formatOf trusts the content first, since servers and people often label files wrongly.
func formatOf(source Source, mediaType string) format {
	switch {
	case bytes.HasPrefix(source.Data, []byte("%PDF-")):
		return pdfFormat
	case bytes.HasPrefix(source.Data, []byte("PK\x03\x04")):
		return officeFormat
	case bytes.HasPrefix(source.Data, []byte("\xD0\xCF\x11\xE0")):
		return otherOfficeFormat
	case mediaType == "text/html", mediaType == "application/xhtml+xml":
		return htmlFormat
	case mediaType == "text/markdown":
		return markdownFormat
	case mediaType == "application/pdf":
		return pdfFormat
	case strings.HasPrefix(mediaType, "application/vnd.openxmlformats-officedocument."):
		return officeFormat
	case formatOfName(source.Name) == otherOfficeFormat:
		return plainFormat // many sites export text under the name .xls
	}
	return formatOfName(source.Name)
}

func formatOfName(name string) format {
	switch strings.ToLower(path.Ext(name)) {
	case ".txt", ".text", ".rst", ".adoc", ".org", ".tex", ".srt", ".csv", ".tsv", ".json", ".jsonl",
		".yaml", ".yml", ".toml", ".ini", ".log", ".py", ".js", ".ts", ".xml", ".sql":
		return plainFormat
	case ".md", ".markdown", ".mdx":
		return markdownFormat
	case ".html", ".htm", ".xhtml":
		return htmlFormat
	case ".pdf":
		return pdfFormat
	case ".docx", ".docm", ".xlsx", ".xlsm":
		return officeFormat
	case ".doc", ".xls", ".xlsb", ".ppt", ".pptx", ".wps", ".et", ".dps", ".odt", ".ods", ".odp", ".ofd":
		return otherOfficeFormat
	}
	return unknownFormat
}

func readPage(decoder text.Decoder, source Source) (Document, error) {
	markup, err := DecodeHTML(decoder, source.Data, source.Encoding)
	if err != nil {
		return Document{}, err
	}
	page, err := HTML(markup, HTMLOptions{})
	return Document{Title: page.Title, Text: page.Text}, err
}

// readPlain leaves CSV as it is: whatever its separator and layout, nothing is misread.
func readPlain(decoder text.Decoder, source Source, format format) (Document, error) {
	content, err := decoder.Decode(source.Data, source.Encoding)
	if err != nil {
		return Document{}, err
	}
	if strings.Contains(content, "\r") {
		content = string(text.UnixLines([]byte(content)))
	}
	if format == markdownFormat {
		return Document{Title: markdownTitle(content), Text: content}, nil
	}
	return Document{Text: content}, nil
}

// markdownTitle is the title in the front matter, or else the first heading.
func markdownTitle(content string) string {
	if rest, ok := strings.CutPrefix(content, "---\n"); ok {
		if front, body, closed := strings.Cut(rest, "\n---"); closed {
			for line := range strings.Lines(front) {
				if title, ok := strings.CutPrefix(line, "title:"); ok {
					return strings.Trim(title, " \t\n\"'")
				}
			}
			content = body
		}
	}
	inCode, previous := false, ""
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		switch heading := strings.TrimLeft(line, "#"); {
		case strings.HasPrefix(line, "```"), strings.HasPrefix(line, "~~~"):
			inCode = !inCode
		case inCode:
		case strings.HasPrefix(heading, " "):
			return strings.TrimSpace(heading)
		case previous != "" && line != "" && strings.Trim(line, "=") == "":
			return previous
		}
		previous = line
	}
	return ""
}

// ownTitle drops the titles that programs put in a file's properties by themselves.
func ownTitle(title string) string {
	title = strings.Join(strings.Fields(strings.ReplaceAll(title, "\x00", "")), " ")
	if formatOfName(title) != unknownFormat || strings.HasPrefix(title, "Microsoft Word - ") ||
		slices.Contains([]string{"untitled", "无标题", "word document"}, strings.ToLower(title)) {
		return ""
	}
	return title
}

// checkProgress ends an extraction that was cancelled or has grown too large.
func checkProgress(ctx context.Context, size int) error {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return tool.Errorf(tool.Timeout, "the document took too long to read (%w); split it into smaller files", ctx.Err())
	case ctx.Err() != nil:
		return tool.Errorf(tool.Cancelled, "reading the document was stopped: %w", ctx.Err())
	case size > maxText:
		return tool.Errorf(tool.TooLarge, "the document holds more than %d MiB of text; split it into smaller files", maxText>>20)
	}
	return nil
}

// damaged words a parser's failure, and passes on one that is worded already.
func damaged(kind string, err error) error {
	if tool.CodeOf(err) != tool.Internal {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return tool.Errorf(tool.Unreadable, "the %s file is damaged or incomplete (%.100s); save or download it again", kind, cause)
}
