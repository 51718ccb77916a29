package qq

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"magpie/internal/inbox"
	"magpie/internal/inbox/prose"
	"magpie/internal/onebot"
	"magpie/internal/tool"
)

const maxSegments = 200

// parse reads a message as QQ-MCP-Server takes it: a CQ string, or segments as JSON.
func parse(source string) onebot.Message {
	var message onebot.Message
	trimmed := strings.TrimSpace(source)
	if strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{") {
		malformed := func(s onebot.Segment) bool { return s.Type == "" || s.Data == nil }
		if tool.Unmarshal([]byte(trimmed), &message) == nil && len(message) > 0 && !slices.ContainsFunc(message, malformed) {
			return message
		}
	}
	return onebot.ParseCQ(source)
}

// vet builds each segment anew from the fields that we understand, so that nothing else reaches
// NapCat, which would read any path and fetch any URL that it found in one.
func (s *service) vet(ctx context.Context, message onebot.Message) (vetted onebot.Message, hasMedia bool, err error) {
	if len(message) > maxSegments {
		return nil, false, tool.Errorf(tool.TooLarge, "the message has more than %d segments; send it in several", maxSegments)
	}
	chars, bytes := 0, 0
	for _, segment := range message {
		data := onebot.Data{}
		switch segment.Type {
		case "text":
			data["text"] = readable(segment.Data["text"])
			chars += utf8.RuneCountInString(segment.Data["text"])
		case "at":
			data["qq"], err = number(segment, "qq")
		case "reply", "face":
			data["id"], err = number(segment, "id")
		case "dice", "rps":
		case "image", "record", "video":
			var content []byte
			content, err = s.load(ctx, cmp.Or(segment.Data["url"], segment.Data["file"], segment.Data["path"]))
			data["file"], bytes = onebot.Inline(content), bytes+len(content)
		default:
			err = tool.Errorf(tool.Invalid, "a %.30q segment cannot be sent; use text, at, reply, face, dice, rps, image, record or video, or qq_send_file. To show a CQ code as text, write its [ as &#91;", segment.Type)
		}
		switch {
		case err != nil:
			return nil, false, err
		case chars > s.MaxMessageChars:
			return nil, false, tool.Errorf(tool.TooLarge, "the message has more than %d characters (qq.max_message_chars); shorten it, or use qq_send_file", s.MaxMessageChars)
		case bytes > onebot.MaxUpload:
			return nil, false, tooLarge()
		}
		vetted = append(vetted, onebot.Segment{Type: segment.Type, Data: data})
	}
	return vetted, bytes > 0, nil
}

// readable keeps the spaces at both ends, which set the text off from the segments beside it.
func readable(text string) string {
	body := strings.TrimSpace(text)
	start := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	return text[:start] + prose.Plain(body) + text[start+len(body):]
}

func number(s onebot.Segment, field string) (string, error) {
	value := strings.TrimSpace(s.Data[field])
	if _, err := strconv.ParseInt(value, 10, 64); err != nil && (s.Type != "at" || value != "all") {
		return "", tool.Errorf(tool.Invalid, "%s needs a number, as in [CQ:%[1]s,%s=123]", s.Type, field)
	}
	return value, nil
}

// split cuts a message into parts that QQ takes. A recording or a video must be alone in its part.
func split(message onebot.Message) []onebot.Message {
	var parts []onebot.Message
	var part onebot.Message
	chars := 0
	end := func() {
		if part.String() != "" {
			parts = append(parts, part)
		}
		part, chars = nil, 0
	}
	for _, segment := range message {
		switch text := segment.Data["text"]; {
		case segment.Type == "record" || segment.Type == "video":
			end()
			parts = append(parts, onebot.Message{segment})
		case chars+utf8.RuneCountInString(text) <= inbox.MaxPart:
			part, chars = append(part, segment), chars+utf8.RuneCountInString(text)
		default:
			for _, piece := range prose.Split(text, inbox.MaxPart) {
				if chars+utf8.RuneCountInString(piece) > inbox.MaxPart {
					end()
				}
				part, chars = append(part, onebot.Text(piece)), chars+utf8.RuneCountInString(piece)
			}
		}
	}
	end()
	return parts
}

func isWebAddress(source string) bool {
	scheme, _, found := strings.Cut(source, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

func tooLarge() error {
	return tool.Errorf(tool.TooLarge, "at most %d MiB can be sent at once, as more would break the link to NapCat; send less, or a link to it", onebot.MaxUpload>>20)
}

// load gets the bytes that a source names, through the sandbox or the guard.
func (s *service) load(ctx context.Context, source string) (content []byte, err error) {
	source = strings.TrimSpace(source)
	encoded, inline := strings.CutPrefix(source, "base64://")
	if strings.HasPrefix(source, "data:") {
		_, encoded, inline = strings.Cut(source, ";base64,")
	}
	switch {
	case inline:
		if content, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err != nil {
			err = tool.Errorf(tool.Invalid, "the base64 is broken; give a path in the file sandbox or a URL instead")
		}
	case isWebAddress(source):
		response, err := s.Fetch.Get(ctx, source)
		if err != nil {
			return nil, err
		}
		content = response.Body
	case s.Files == nil:
		err = tool.Errorf(tool.Disabled, "files are sent from the file sandbox, which is off; the owner can set services.files.enabled")
	default:
		content, err = s.Files.ReadFile(localPath(source), onebot.MaxUpload)
	}
	switch {
	case tool.CodeOf(err) == tool.TooLarge || len(content) > onebot.MaxUpload:
		return nil, tooLarge()
	case err == nil && len(content) == 0:
		return nil, tool.Errorf(tool.Invalid, "the file is empty, and QQ takes no empty files")
	}
	return content, err
}

// localPath is the path in a file: URL, or else source itself.
func localPath(source string) string {
	address, err := url.Parse(source)
	if err != nil || address.Scheme != "file" {
		return source
	}
	if len(address.Path) > 2 && address.Path[2] == ':' { // file:///C:/...
		return address.Path[1:]
	}
	return address.Host + address.Path
}
