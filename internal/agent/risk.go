package agent

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"magpie/internal/llm"
	"magpie/internal/tool"
)

// risk says why the owner must be asked before a call, and is empty if they need not be.
// It goes by what a tool declares; the names here are the few exceptions, for built-in tools.
func risk(spec tool.Spec, args arguments, self string, history []entry) Reason {
	switch {
	case spec.Effect == tool.Reads:
	case spec.Server != "" || spec.Name == "mcp_call_tool":
		return Upstream
	case spec.Name == "http_request":
		if method := strings.ToUpper(args.text("method")); method != "GET" && method != "HEAD" && method != "" || args.overridesMethod() {
			return Outward
		}
	case spec.Effect == tool.Destroys:
		return Destroys
	case strings.EqualFold(args.text("scope"), tool.PublicScope):
		return Publishes
	case spec.Name == "kb_learn_url": // only a fetch
	case spec.Name == "qq_send": // reaches only the owner
	case strings.HasPrefix(spec.Name, "qq_send_") && self != "" && args.text("user_id") == self && !args.given("group_id"):
	case (spec.Name == "qq_send_image" || spec.Name == "qq_send_file") && self != "" && args.only("path", "url", "name"): // so to self
	case spec.Reach != tool.Local:
		return Outward
	}
	addresses := args.addresses(spec)
	if len(addresses) == 0 || !slices.ContainsFunc(history, func(e entry) bool { return e.holdsOutsideText() }) {
		return ""
	}
	carries := spec.Name == "http_request" && slices.ContainsFunc([]string{"params", "headers", "body", "json_body"}, args.given)
	if carries || slices.ContainsFunc(addresses, func(address string) bool { return !known(address, history) }) {
		return UnknownURL
	}
	return ""
}

// origin is where the text of a result came from.
type origin string

const (
	fromMagpie origin = ""        // our own words, such as the time
	fromWorld  origin = "outside" // may give orders; its links are fair to follow
	fromModel  origin = "derived" // may give orders too, and the model can shape it at will
)

func originOf(spec tool.Spec, result tool.Result) origin {
	switch {
	case spec.Server == "" && (spec.Name == "get_time" || spec.Name == searchName || strings.HasPrefix(spec.Name, "reminder_")):
		return fromMagpie
	case result.IsError || strings.HasPrefix(spec.Name, "sqlite_"):
		return fromModel
	}
	return fromWorld
}

func (e *entry) holdsOutsideText() bool {
	return e.Origin != fromMagpie || e.Attached != "" || len(e.Images) > 0
}

// known reports whether an address was spelled out by the owner or by a result. A result that
// only echoes what the model wrote does not count, or any address could be made known.
func known(address string, history []entry) bool {
	spellings := spellingsOf(address)
	in := func(text string) bool {
		return slices.ContainsFunc(spellings, func(s string) bool { return strings.Contains(text, s) })
	}
	unescape := strings.NewReplacer(`\/`, "/", `\u0026`, "&", "&amp;", "&")
	echoed := false
	for _, e := range history {
		if e.Role == llm.Assistant {
			texts := []string{e.Text} // an answer can be read back from a chat's history
			for _, call := range e.Calls {
				texts = append(texts, argumentsOf(call).texts()...)
			}
			written := strings.ToLower(strings.Join(texts, "\n"))
			echoed = echoed || slices.ContainsFunc(spellings, func(s string) bool { return strings.Contains(written, strings.ToLower(s)) })
		}
		switch {
		case e.Role == llm.User && in(e.Text), slices.Contains(e.Fetched, address):
			return true
		case !echoed && (in(e.Attached) || e.Origin == fromWorld && in(unescape.Replace(e.Text))):
			return true
		}
	}
	return false
}

// spellingsOf gives an address as people write it: no scheme or last slash, and unescaped too.
func spellingsOf(address string) []string {
	bare := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://"), "/")
	if plain, err := url.PathUnescape(bare); err == nil && plain != bare {
		return []string{bare, plain}
	}
	return []string{bare}
}

// arguments are those of a call, decoded, with numbers as text.
type arguments map[string]any

func argumentsOf(call llm.Call) arguments {
	var args arguments
	// Broken arguments never run. A number too large for a float64 must not hide what follows it.
	_ = json.Unmarshal([]byte(call.Args), &args, jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *any) error {
		if dec.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		number, err := dec.ReadValue()
		*v = string(number)
		return err
	})))
	return args
}

// text is an argument as a tool would read it. What is neither text nor a number matches nothing.
func (a arguments) text(name string) string {
	switch value := a[name].(type) {
	case nil:
		return ""
	case string:
		return strings.TrimSpace(value)
	}
	return "?"
}

func (a arguments) given(name string) bool {
	if object, ok := a[name].(map[string]any); ok {
		return len(object) > 0
	}
	return a.text(name) != "" && a.text(name) != "{}"
}

// only reports whether no other arguments than these are given.
func (a arguments) only(names ...string) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(name string) bool { return a.given(name) && !slices.Contains(names, name) })
}

// overridesMethod looks for the header with which many APIs let a GET stand for a DELETE.
func (a arguments) overridesMethod() bool {
	headers, _ := tool.Marshal(a["headers"])
	return strings.Contains(strings.ToLower(string(headers)), "method")
}

// walk visits each string, however deep, with the name that it stands under.
func walk(name string, value any, visit func(name, text string)) {
	switch value := value.(type) {
	case string:
		visit(name, value)
		// Tools take JSON inside a string too, where an escape could hide an address.
		var inner any
		if kind := jsontext.Value(value).Kind(); (kind == '{' || kind == '[') && tool.Unmarshal([]byte(value), &inner) == nil {
			walk(name, inner, visit)
		}
	case []any:
		for _, item := range value {
			walk(name, item, visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(key, value[key], visit)
		}
	}
}

func (a arguments) texts() (all []string) {
	walk("", map[string]any(a), func(_, text string) { all = append(all, text) })
	return all
}

var (
	addressName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(url|uri|link|href|host|hostname|domain)s?$`) })
	addressText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\b(https?|wss?|ftp):\S+`) })
)

// addresses lists what a call might make a tool fetch.
func (a arguments) addresses(spec tool.Spec) (all []string) {
	if spec.Server == "" && (spec.Reach == tool.Local || spec.Name == "web_search") {
		return nil
	}
	walk("", map[string]any(a), func(name, text string) {
		text = strings.TrimSpace(text)
		found := addressText().FindAllString(text, -1)
		// Fetchers escape spaces, so all that follows an address in its argument may be sent too.
		if text != "" && (addressName().MatchString(name) || len(found) > 0 && strings.HasPrefix(text, found[0])) {
			found = []string{text}
		}
		all = append(all, found...)
	})
	return all
}
