package terminal

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"magpie/internal/tool"
)

// Upstreams is the gateway's part that is not tools.
type Upstreams interface {
	List(caller tool.Caller, method string) []jsontext.Value
	Relay(ctx context.Context, caller tool.Caller, method string, req *tool.Request) (jsontext.Value, error)
}

// Library holds the prompts and resources that the owner can call up.
type Library struct {
	Caller    tool.Caller
	Upstreams Upstreams
	// Shelves are magpie's own resources.
	Shelves []tool.Shelf
}

func listed[T any](l Library, method string) (all []T) {
	for _, raw := range l.Upstreams.List(l.Caller, method) {
		var item T
		if tool.Unmarshal(raw, &item) == nil {
			all = append(all, item)
		}
	}
	return all
}

func (l Library) prompts() []tool.Prompt { return listed[tool.Prompt](l, "prompts/list") }

func (l Library) resources(ctx context.Context) []tool.Resource {
	all := listed[tool.Resource](l, "resources/list")
	for _, shelf := range l.Shelves {
		own, _ := shelf.List(tool.WithCaller(ctx, l.Caller)) // reading one says what is wrong
		all = append(all, own...)
	}
	return all
}

func usage(p tool.Prompt) string {
	words := []string{"/" + p.Name}
	for _, arg := range p.Arguments {
		if arg.Required {
			words = append(words, arg.Name+"=…")
		} else {
			words = append(words, "["+arg.Name+"=…]")
		}
	}
	return strings.Join(words, " ")
}

func (l Library) menu(ctx context.Context, prompts bool) string {
	var menu strings.Builder
	if prompts {
		for _, p := range l.prompts() {
			fmt.Fprintf(&menu, "%s  %s\n", usage(p), brief(p.Description))
		}
	} else {
		for _, r := range l.resources(ctx) {
			fmt.Fprintf(&menu, "@%s  %s\n", r.URI, brief(r.Name))
		}
	}
	return cmp.Or(menu.String(), "There are none. They come from the servers in mcpServers.\n")
}

func (l Library) complete(ctx context.Context, word string) []string {
	words := []string{"/new", "/help", "/exit", "/prompts", "/resources"}
	for _, p := range l.prompts() {
		words = append(words, "/"+p.Name)
	}
	if strings.HasPrefix(word, "@") {
		for _, r := range l.resources(ctx) {
			words = append(words, "@"+r.URI)
		}
	}
	return slices.DeleteFunc(words, func(w string) bool { return word == "" || !strings.HasPrefix(w, word) })
}

// content is a prompt's block or a resource's part.
type content struct {
	Text     string   `json:"text"`
	Data     []byte   `json:"data"`
	Blob     []byte   `json:"blob"`
	MIMEType string   `json:"mimeType"`
	URI      string   `json:"uri"`
	Resource *content `json:"resource"`
}

func (m *Message) attach(c content) {
	switch data := append(c.Data, c.Blob...); {
	case c.Resource != nil:
		m.attach(*c.Resource)
	case strings.HasPrefix(c.MIMEType, "image/") && len(data) > 0:
		m.Images = append(m.Images, tool.Image(c.MIMEType, data))
	case len(data) > 0:
		m.Attached += fmt.Sprintf("%s\n[%d bytes of %s, which is not text]\n", c.URI, len(data), c.MIMEType)
	default:
		m.Attached += strings.TrimPrefix(c.URI+"\n"+c.Text+"\n", "\n")
	}
}

// expand fills in a /prompt, and attaches each resource that is mentioned.
func (l Library) expand(ctx context.Context, m Message) (Message, error) {
	var resources []tool.Resource
	for _, found := range regexp.MustCompile(`(?:^|[^\w.])@([^\s，。；！？、]+)`).FindAllStringSubmatch(m.Text, 32) {
		if resources == nil {
			resources = l.resources(ctx)
		}
		uri := strings.TrimRight(found[1], ".,;!?")
		if i := slices.IndexFunc(resources, func(r tool.Resource) bool { return r.URI == uri || r.Name == uri }); i >= 0 {
			uri = resources[i].URI
		} else if !strings.Contains(uri, "://") {
			continue // a person, more likely
		}
		// The model can fetch a web page that is no server's resource.
		if err := l.read(ctx, &m, uri); err != nil && !strings.HasPrefix(uri, "http") {
			return m, fmt.Errorf("cannot attach %s: %w", uri, err)
		}
	}
	command := regexp.MustCompile(`^[^\s　]*`).FindString(m.Text)
	name, isCommand := strings.CutPrefix(command, "/")
	prompts := l.prompts()
	switch i := slices.IndexFunc(prompts, func(p tool.Prompt) bool { return p.Name == name }); {
	case isCommand && i >= 0:
		return l.fill(ctx, m, prompts[i], m.Text[len(command):])
	case regexp.MustCompile(`^/[\pL\d_-]+$`).MatchString(command): // and not a path, or a comment in code
		return m, tool.Errorf(tool.NotFound, "there is no command %s; see /help and /prompts", command)
	}
	return m, nil
}

func (l Library) read(ctx context.Context, m *Message, uri string) error {
	for _, shelf := range l.Shelves {
		if prefix, _, _ := strings.Cut(shelf.Template, "{"); strings.HasPrefix(uri, prefix) {
			resource, err := shelf.Read(tool.WithCaller(ctx, l.Caller), uri)
			m.attach(content{URI: uri, Text: resource.Text})
			return err
		}
	}
	var result struct {
		Contents []content `json:"contents"`
	}
	err := l.relay(ctx, "resources/read", map[string]any{"uri": uri}, &result)
	for _, part := range result.Contents {
		m.attach(part)
	}
	return err
}

// fill turns a prompt into the message. Its words are the owner's choice, and so stand as
// theirs; what it embeds stays outside text.
func (l Library) fill(ctx context.Context, m Message, p tool.Prompt, typed string) (Message, error) {
	args, err := promptArguments(p, typed)
	if err != nil {
		return m, err
	}
	var result struct {
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
	}
	if err := l.relay(ctx, "prompts/get", map[string]any{"name": p.Name, "arguments": args}, &result); err != nil {
		return m, fmt.Errorf("cannot get /%s: %w", p.Name, err)
	}
	m.Attached += "The message below comes from the prompt /" + p.Name + ".\n"
	var texts []string
	for _, each := range result.Messages {
		switch {
		case each.Content.Text == "":
			m.attach(each.Content)
		case each.Role == "assistant":
			texts = append(texts, "Assistant: "+each.Content.Text)
		default:
			texts = append(texts, each.Content.Text)
		}
	}
	m.Text = strings.Join(texts, "\n\n")
	return m, nil
}

// promptArguments reads name=value pairs. Other words fill the remaining arguments in order,
// and the last of those takes all that is left.
func promptArguments(p tool.Prompt, typed string) (map[string]string, error) {
	args := map[string]string{}
	var loose []string
	for _, word := range regexp.MustCompile(`(?:"[^"]*"|“[^”]*”|[^\s　])+`).FindAllString(typed, -1) {
		name, value, named := strings.Cut(word, "=")
		if named && slices.ContainsFunc(p.Arguments, func(a tool.PromptArgument) bool { return a.Name == name }) {
			args[name] = strings.Trim(value, `"“”`)
		} else {
			loose = append(loose, strings.Trim(word, `"“”`))
		}
	}
	last, missing := "", false
	for _, arg := range p.Arguments {
		_, given := args[arg.Name]
		if !given && len(loose) > 0 {
			last, args[arg.Name], loose = arg.Name, loose[0], loose[1:]
		} else if !given && arg.Required {
			missing = true
		}
	}
	if missing || len(loose) > 0 && last == "" {
		return nil, tool.Errorf(tool.Invalid, "write it as %s", usage(p))
	}
	if len(loose) > 0 {
		args[last] += " " + strings.Join(loose, " ")
	}
	return args, nil
}

func (l Library) relay(ctx context.Context, method string, params, result any) error {
	encoded, err := tool.Marshal(params)
	if err != nil {
		return err
	}
	raw, err := l.Upstreams.Relay(ctx, l.Caller, method, &tool.Request{Params: encoded})
	if err != nil {
		return err
	}
	return tool.Unmarshal(raw, result)
}
