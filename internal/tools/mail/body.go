package mail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"path"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/jhillyerd/enmime/v2"
	"github.com/jhillyerd/enmime/v2/mediatype"

	"magpie/internal/extract"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	maxParts = 1000
	// maxDepth bounds nesting, since each level reads all that it holds once more.
	maxDepth = 20
	// stubBytes is the size under which a plain text may only stand in for the HTML.
	stubBytes = 500
	// undecoded disguises text types from enmime, which would guess their encoding and convert
	// even attachments. This way it undoes only the transfer encoding.
	undecoded = "undecoded-"
)

var (
	encodedWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(\s*=\?[^?\s]+\?[bBqQ]\?[^?]*\?=)+`)
	})
	missingSemicolon = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w/.+-]+)\s+(\w+=)`) }) // scripts write "text/html charset=utf-8"
)

// body is what a mail says and carries.
type body struct {
	text        string
	links       []extract.Link
	attachments []attachment
	warnings    []string
}

type attachment struct {
	Name        string `json:"name"`
	ContentType string `json:"content_type"`
	Size        int    `json:"size"`
	Inline      bool   `json:"inline,omitzero"`

	data    []byte
	charset string
}

// bodyReader walks the parts of one mail.
type bodyReader struct {
	body
	decoder  text.Decoder
	encoding string // overrides what the parts say of themselves
	names    map[string]bool
}

func readBody(raw []byte, decoder text.Decoder, encoding string) (body, error) {
	r := bodyReader{decoder: decoder, encoding: encoding, names: map[string]bool{}}
	root, err := enmime.NewParser(
		enmime.MaxMIMEParts(maxParts),
		enmime.MaxMIMEDepth(maxDepth),
		enmime.SkipMalformedParts(true),
		enmime.MultipartWOBoundaryAsSinglePart(true),
		// Part of a text is worth having, unlike part of a file.
		enmime.SetReadPartErrorPolicy(func(part *enmime.Part, _ error) bool { return isText(part) }),
		enmime.SetCustomParseMediaType(r.mediaType),
	).ReadParts(bytes.NewReader(bytes.TrimPrefix(raw, []byte("\uFEFF"))))
	if err != nil {
		return body{}, tool.Errorf(tool.Unreadable, "the mail's content cannot be read (%.200s); open it in a mail program", err.Error())
	}
	r.text = r.walk(root, true)
	return r.body, nil
}

// mediaType parses a Content-Type or a Content-Disposition.
func (r *bodyReader) mediaType(value string) (kind string, params map[string]string, invalid []string, err error) {
	// enmime decodes encoded words one by one, which breaks a character that is cut between two.
	value = encodedWords().ReplaceAllStringFunc(decodeOrMark(r.decoder, value), func(words string) string {
		return "=?utf-8?b?" + base64.StdEncoding.EncodeToString([]byte(header{decoder: r.decoder}.decodeWords(words))) + "?="
	})
	value = missingSemicolon().ReplaceAllString(value, "$1; $2")
	// Go drops an RFC 2231 name (name*=gbk''%C4%E3) unless it claims UTF-8, but then hands over any bytes.
	before, rest, _ := strings.Cut(value, "*=")
	label, rest, labelled := strings.Cut(rest, "'")
	if labelled = labelled && charsetOf(label) != ""; labelled {
		value = before + "*=utf-8'" + rest
	}
	kind, params, invalid, err = mediatype.Parse(value)
	for _, key := range []string{"name", "filename"} {
		if labelled && !utf8.ValidString(params[key]) {
			params[key], _ = r.decoder.Decode([]byte(params[key]), label) // failing that, the part gets a stock name
		}
	}
	if strings.HasPrefix(kind, "text/") {
		kind = undecoded + kind
	}
	return kind, params, invalid, err
}

func typeOf(part *enmime.Part) string {
	return cmp.Or(strings.TrimPrefix(part.ContentType, undecoded), "text/plain")
}

// isText reports whether a part with no children belongs to the mail's text, not its attachments.
func isText(part *enmime.Part) bool {
	kind := typeOf(part)
	readable := kind == "text/plain" || kind == "text/html" || kind == "message/delivery-status" || strings.HasPrefix(kind, "multipart/")
	return readable && part.Disposition != "attachment" && (part.FileName == "" || part.PartID == "0")
}

// walk collects the attachments under part and, if wanted, returns its text.
func (r *bodyReader) walk(part *enmime.Part, wanted bool) string {
	for _, fault := range part.Errors {
		if fault.Severe && fault.Name != enmime.ErrorMalformedHeader {
			r.warn("a part of the mail is damaged, and may be missing or incomplete: %.200s", fault.Detail)
		}
	}
	kind := typeOf(part)
	if part.FirstChild != nil && kind == "multipart/alternative" {
		return r.choose(part, wanted)
	}
	if part.FirstChild != nil {
		var texts []string
		for child := part.FirstChild; child != nil; child = child.NextSibling {
			if said := r.walk(child, wanted); said != "" {
				texts = append(texts, said)
			}
		}
		return strings.Join(texts, "\n\n")
	}
	if part.Boundary != "" && len(part.Content) == 0 {
		r.warn("the mail announces parts that it does not hold; a mail program may show more")
	}
	if !isText(part) {
		r.attach(part)
		return ""
	}
	if !wanted {
		return ""
	}
	said, err := r.partText(part)
	if err != nil {
		r.warn("%v", err)
	}
	return strings.TrimSpace(strings.ReplaceAll(said, "\r\n", "\n"))
}

// choose takes the first alternative, which is the plainest, unless it is short and a later one
// says far more: many mails put only "view this in a browser" there.
func (r *bodyReader) choose(part *enmime.Part, wanted bool) (chosen string) {
	for child := part.FirstChild; child != nil; child = child.NextSibling {
		links := len(r.links)
		if said := r.walk(child, wanted && len(chosen) < stubBytes); len(said) > 2*len(chosen) {
			chosen = said
		} else {
			r.links = r.links[:links]
		}
	}
	return chosen
}

func (r *bodyReader) partText(part *enmime.Part) (string, error) {
	named := cmp.Or(r.encoding, charsetOf(part.Charset))
	if typeOf(part) != "text/html" {
		return r.decoder.Decode(part.Content, named)
	}
	source, err := extract.DecodeHTML(r.decoder, part.Content, named)
	if err != nil {
		return "", err
	}
	page, err := extract.HTML(source, extract.HTMLOptions{Whole: true, Links: true})
	r.links = append(r.links, page.Links...)
	return page.Text, err
}

func (r *bodyReader) warn(format string, args ...any) {
	if len(r.warnings) < 5 {
		r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
	}
}

// attach lists a part under a name that is its own and is safe as a file's.
func (r *bodyReader) attach(part *enmime.Part) {
	name := safeName(part.FileName)
	if name == "" {
		name = "attachment" + extensionOf(typeOf(part))
	}
	extension := path.Ext(name)
	for n, stem := 2, strings.TrimSuffix(name, extension); r.names[strings.ToLower(name)]; n++ {
		name = fmt.Sprintf("%s (%d)%s", stem, n, extension)
	}
	r.names[strings.ToLower(name)] = true
	r.attachments = append(r.attachments, attachment{
		name, typeOf(part), len(part.Content), part.Disposition == "inline", part.Content, charsetOf(part.Charset),
	})
}

// safeName keeps a sender from choosing a folder, a hidden file or a name that cannot be saved.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) || strings.ContainsRune(`:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	name = strings.Trim(name, ". ")
	if short, cut := text.CutBytes(name, 200); cut {
		extension, _ := text.CutBytes(path.Ext(name), 20)
		return short + extension
	}
	return name
}

func extensionOf(contentType string) string {
	switch contentType {
	case "message/rfc822":
		return ".eml"
	case "text/calendar":
		return ".ics"
	case "text/plain":
		return ".txt"
	case "image/jpeg":
		return ".jpg"
	}
	if extensions, _ := mime.ExtensionsByType(contentType); len(extensions) > 0 {
		return extensions[0]
	}
	return ""
}
