package onebot

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"

	"magpie/internal/tool"
)

// String is the message as a person would read it out: its text, with a label in square
// brackets for each part that is not text. It holds no path of NapCat's machine.
func (m Message) String() string {
	var b strings.Builder
	for _, s := range m {
		b.WriteString(s.String())
	}
	// PostgreSQL's text cannot hold NUL.
	return strings.TrimSpace(strings.ReplaceAll(b.String(), "\x00", ""))
}

func (s Segment) String() string {
	switch s.Type {
	case "text":
		return s.Data["text"]
	case "markdown":
		return s.Data["content"]
	case "reply":
		return ""
	case "at":
		return "@" + s.Data["qq"]
	case "image", "mface":
		if summary := strings.Trim(s.Data["summary"], "[]"); s.Sticker() || s.Type == "mface" {
			return label("sticker", summary)
		}
		return label("image")
	case "face":
		var raw struct {
			FaceText string `json:"faceText"`
		}
		_ = tool.Unmarshal([]byte(s.Data["raw"]), &raw) // the id will do
		return label("face", cmp.Or(strings.Trim(raw.FaceText, "/[]"), s.Data["id"]))
	case "record":
		return label("voice message")
	case "file", "onlinefile":
		return label("file", s.FileName())
	case "forward":
		return label("forwarded messages")
	case "json":
		return label("card", cardFacts(s.Data["data"])...)
	case "dice", "rps":
		return label(s.Type, s.Data["result"])
	case "share":
		return label("card", s.Data["title"], s.Data["content"], s.Data["url"])
	case "contact":
		return label(s.Type, s.Data["type"], s.Data["id"])
	case "location":
		return label(s.Type, s.Data["title"], s.Data["lat"], s.Data["lon"])
	}
	return label(cmp.Or(s.Type, "unknown"))
}

// Sticker reports whether the segment is a shop sticker, which arrives as an image.
func (s Segment) Sticker() bool { return s.Data["emoji_id"] != "" }

// FileName is the name of a file segment.
func (s Segment) FileName() string { return cmp.Or(s.Data["name"], s.Data["file"], s.Data["fileName"]) }

// FileID is what NapCat's file actions know the segment by.
func (s Segment) FileID() string { return cmp.Or(s.Data["file_id"], s.Data["file"]) }

func label(kind string, facts ...string) string {
	if facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }); len(facts) == 0 {
		return "[" + kind + "]"
	}
	return "[" + kind + ": " + strings.Join(facts, " | ") + "]"
}

// cardFacts gives the title, summary and link of a share card. Each kind of card keeps them
// under a name of its own in "meta".
func cardFacts(data string) []string {
	var card struct {
		Prompt string                    `json:"prompt"`
		Meta   map[string]jsontext.Value `json:"meta"`
	}
	_ = tool.Unmarshal([]byte(data), &card) // what was read before the fault will do
	for _, kind := range slices.Sorted(maps.Keys(card.Meta)) {
		var d Data
		_ = d.UnmarshalJSON(card.Meta[kind])
		if title := cmp.Or(d["title"], d["name"]); title != "" {
			return []string{title, cmp.Or(d["desc"], d["address"]), cmp.Or(d["jumpUrl"], d["qqdocurl"], d["url"])}
		}
	}
	return []string{card.Prompt}
}
