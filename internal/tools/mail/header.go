package mail

import (
	"bufio"
	"bytes"
	"io"
	"mime"
	netmail "net/mail"
	"net/textproto"
	"strings"
	"time"

	"github.com/jhillyerd/enmime/v2"

	"magpie/internal/text"
	"magpie/internal/zone"
)

const maxHeaderBytes = 1 << 20

// header reads the fields of a mail as text, whatever state they are in.
type header struct {
	fields  textproto.MIMEHeader
	decoder text.Decoder
}

func readHeader(raw []byte, decoder text.Decoder) header {
	raw = bytes.TrimPrefix(raw[:min(len(raw), maxHeaderBytes)], []byte("\uFEFF"))
	fields, _ := enmime.ReadHeader(bufio.NewReader(bytes.NewReader(raw)), unheard{}) // what was read is still of use
	return header{fields, decoder}
}

// unheard drops enmime's remarks on malformed lines, which it skips or mends.
type unheard struct{}

func (unheard) AddError(string, string, ...any)   {}
func (unheard) AddWarning(string, string, ...any) {}

// decodeOrMark decodes short text that names no encoding, marking what cannot be read.
func decodeOrMark(decoder text.Decoder, raw string) string {
	if decoded, err := decoder.Decode([]byte(raw), ""); err == nil {
		return decoded
	}
	return strings.ToValidUTF8(raw, "\uFFFD")
}

// charsetOf is the encoding that a mail's label names. An unknown label names none, and nor
// does ASCII, which mailers write by default over whatever the bytes are.
func charsetOf(label string) string {
	label, _, _ = strings.Cut(label, "*") // a language may follow
	if _, err := text.Lookup(label); err != nil || strings.HasSuffix(strings.ToLower(label), "ascii") {
		return ""
	}
	return label
}

func (h header) text(name string) string {
	return h.decodeWords(decodeOrMark(h.decoder, h.fields.Get(name)))
}

// decodeWords decodes RFC 2047's encoded words.
func (h header) decodeWords(value string) string {
	words := wordReader{decoder: h.decoder}
	decoded, _ := (&mime.WordDecoder{CharsetReader: words.read}).DecodeHeader(value) // only read could fail it
	return strings.TrimSpace(strings.ToValidUTF8(decoded+string(words.pending), "\uFFFD"))
}

// wordReader decodes the encoded words of one field, in turn.
type wordReader struct {
	decoder text.Decoder
	pending []byte // words that ended inside a character, as Chinese mailers often cut them
}

func (w *wordReader) read(label string, word io.Reader) (io.Reader, error) {
	data, err := io.ReadAll(word)
	w.pending = append(w.pending, data...)
	decoded, undecodable := w.decoder.Decode(w.pending, charsetOf(label))
	switch {
	case undecodable == nil && !strings.HasSuffix(decoded, "\uFFFD"):
		w.pending = nil
	case len(w.pending) < 1000:
		decoded = "" // the next word may complete it
	default:
		decoded, w.pending = "\uFFFD", nil
	}
	return strings.NewReader(decoded), err
}

// addresses parses a list of addresses, and gives nothing if it is malformed.
func (h header) addresses(name string) []*netmail.Address {
	parser := netmail.AddressParser{WordDecoder: &mime.WordDecoder{CharsetReader: (&wordReader{decoder: h.decoder}).read}}
	list, _ := parser.ParseList(decodeOrMark(h.decoder, strings.Join(h.fields.Values(name), ", ")))
	for _, address := range list {
		address.Name = h.decodeWords(address.Name) // QQ Mail and others put encoded words in quotes
	}
	return list
}

// people shows a list of addresses in a form that mail_send takes back.
func (h header) people(name string) string {
	list := h.addresses(name)
	if list == nil {
		return h.text(name)
	}
	shown := make([]string, len(list))
	for i, address := range list {
		switch {
		case address.Name == "":
			shown[i] = address.Address
		case strings.ContainsAny(address.Name, `,;:@<>()[]"\，；、`):
			shown[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(address.Name) + `" <` + address.Address + ">"
		default:
			shown[i] = address.Name + " <" + address.Address + ">"
		}
	}
	return strings.Join(shown, ", ")
}

// date respells the zones that net/mail refuses or takes for UTC: RFC 5322's names, GMT+8 and +08:00.
func (h header) date() (time.Time, bool) {
	words := strings.Fields(h.fields.Get("Date"))
	for i, word := range words {
		if i == 0 || !strings.Contains(words[i-1], ":") { // the zone follows the time
			continue
		}
		if offset, ok := namedOffsets[word]; ok {
			words[i] = offset
		} else if loc, ok := zone.ParseOffset(word); ok {
			words[i] = time.Time{}.In(loc).Format("-0700")
		}
		break
	}
	date, err := netmail.ParseDate(strings.Join(words, " "))
	return date, err == nil
}

var namedOffsets = map[string]string{
	"EDT": "-0400", "EST": "-0500", "CDT": "-0500", "CST": "-0600", "MDT": "-0600", "MST": "-0700", "PDT": "-0700", "PST": "-0800",
}

// summary is what lists and reading both say about a mail.
type summary struct {
	UID       string `json:"uid"`
	From      string `json:"from"`
	To        string `json:"to"`
	Subject   string `json:"subject"`
	Date      string `json:"date"`
	MessageID string `json:"message_id"`
	Unread    bool   `json:"unread"`
}

// summarize cuts each field to limit characters.
func (s *Service) summarize(uid string, h header, unread bool, limit int) summary {
	date := h.text("Date")
	if sent, ok := h.date(); ok {
		date = sent.In(s.Zone).Format(time.RFC3339)
	}
	return summary{uid, clip(h.people("From"), limit), clip(h.people("To"), limit), clip(h.text("Subject"), limit),
		clip(date, limit), clip(h.text("Message-Id"), limit), unread}
}

func clip(field string, limit int) string {
	short, cut := text.Cut(field, limit)
	switch {
	case cut && limit == listedFieldChars:
		return short + "...[truncated; mail_read has more]"
	case cut:
		return short + "...[truncated]"
	}
	return field
}
