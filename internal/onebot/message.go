package onebot

import (
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"

	"magpie/internal/tool"
)

// Message is a list of segments. It decodes from an array or a CQ string, and always encodes
// as an array, in which text is never searched for codes.
type Message []Segment

// Segment is one part of a message.
type Segment struct {
	Type string `json:"type"`
	Data Data   `json:"data"`
}

// Data holds a segment's fields. As in a CQ string, a value that is no string is its JSON.
type Data map[string]string

// Text makes a text segment.
func Text(text string) Segment { return Segment{"text", Data{"text": text}} }

// Reply makes a quote of an earlier message.
func Reply(message ID) Segment { return Segment{"reply", Data{"id": message.String()}} }

// UnmarshalJSON takes an array of segments, one segment, or a CQ string.
func (m *Message) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '"':
		*m = ParseCQ(plain(data))
		return nil
	case '{':
		*m = make(Message, 1)
		return tool.Unmarshal(data, &(*m)[0])
	}
	segments, err := decode[[]Segment](data)
	// go-cqhttp leaves a null where it has taken a segment out.
	*m = slices.DeleteFunc(segments, func(s Segment) bool { return s.Type == "" && s.Data == nil })
	return err
}

// UnmarshalJSON takes any JSON, since a segment that we do not know may hold anything.
func (d *Data) UnmarshalJSON(data []byte) error {
	var fields map[string]jsontext.Value
	_ = tool.Unmarshal(data, &fields) // what is no object has no fields
	*d = make(Data, len(fields))
	for name, value := range fields {
		if value.Kind() != 'n' {
			(*d)[name] = plain(value)
		}
	}
	return nil
}

func plain(value jsontext.Value) string {
	if value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote(nil, value) // only invalid UTF-8 can fail, and it is replaced
	}
	return string(value)
}

// Mentions reports whether the message names the account. "@all" does not.
func (m Message) Mentions(user ID) bool {
	return slices.ContainsFunc(m, func(s Segment) bool { return s.Type == "at" && s.Data["qq"] == user.String() })
}

// Quoted is the id of the message that this one quotes, or zero.
func (m Message) Quoted() (id ID) {
	if i := slices.IndexFunc(m, func(s Segment) bool { return s.Type == "reply" }); i >= 0 {
		_ = id.UnmarshalJSON([]byte(m[i].Data["id"]))
	}
	return id
}

// A Replacer builds its tables on first use, and makes one pass, so "&amp;#91;" stays "&#91;".
var (
	escapeText    = strings.NewReplacer("&", "&amp;", "[", "&#91;", "]", "&#93;")
	escapeValue   = strings.NewReplacer("&", "&amp;", "[", "&#91;", "]", "&#93;", ",", "&#44;")
	unescapeText  = strings.NewReplacer("&amp;", "&", "&#91;", "[", "&#93;", "]")
	unescapeValue = strings.NewReplacer("&amp;", "&", "&#91;", "[", "&#93;", "]", "&#44;", ",")
)

// ParseCQ reads a string with CQ codes. A code that is never closed stays text.
func ParseCQ(text string) Message {
	var message Message
	addText := func(text string) {
		if text != "" {
			message = append(message, Text(unescapeText.Replace(text)))
		}
	}
	for {
		before, rest, _ := strings.Cut(text, "[CQ:")
		code, after, closed := strings.Cut(rest, "]")
		if !closed {
			addText(text)
			return message
		}
		addText(before)
		kind, fields, _ := strings.Cut(code, ",")
		segment := Segment{kind, Data{}}
		for field := range strings.SplitSeq(fields, ",") {
			if name, value, ok := strings.Cut(field, "="); ok {
				segment.Data[strings.TrimSpace(name)] = unescapeValue.Replace(value)
			}
		}
		message, text = append(message, segment), after
	}
}

// CQ writes the message as a string with CQ codes.
func (m Message) CQ() string {
	var b strings.Builder
	for _, s := range m {
		if s.Type == "text" {
			b.WriteString(escapeText.Replace(s.Data["text"]))
			continue
		}
		b.WriteString("[CQ:" + s.Type)
		for _, name := range slices.Sorted(maps.Keys(s.Data)) {
			b.WriteString("," + name + "=" + escapeValue.Replace(s.Data[name]))
		}
		b.WriteByte(']')
	}
	return b.String()
}
