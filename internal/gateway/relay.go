package gateway

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// List returns the entries of prompts/list, resources/list or resources/templates/list.
// A caller's tool patterns apply to prompts by name, and to resources by whole servers.
func (g *Gateway) List(caller tool.Caller, method string) (listings []jsontext.Value) {
	list := slices.IndexFunc(listKinds[:], func(kind listKind) bool { return kind.method == method })
	for _, m := range g.view.Load().mounts {
		for _, e := range m.entries[list] {
			if list == promptList && caller.MayUse(e.key) || list != promptList && caller.MayUse(m.whole) {
				listings = append(listings, e.listing)
			}
		}
	}
	return listings
}

// target is an upstream that may have something, and its own name or URI for it.
type target struct {
	*mount
	own string
}

func (v *view) prompt(caller tool.Caller, name string) ([]target, error) {
	for _, m := range v.mounts {
		if i := slices.IndexFunc(m.entries[promptList], func(e entry) bool { return e.key == name }); i >= 0 && caller.MayUse(name) {
			return []target{{m, m.entries[promptList][i].own}}, nil
		}
	}
	return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "unknown prompt %.100q", name)
}

// resource returns the upstreams that have the best claim to a URI or template, to be tried in
// turn. Tools link to resources that no list shows, so at worst that is all that serve any.
func (v *view) resource(caller tool.Caller, uri string) (targets []target, err error) {
	best := 0
	for _, m := range v.mounts {
		if !m.readable || !caller.MayUse(m.whole) {
			continue
		}
		if own, aliased := strings.CutPrefix(uri, m.alias); aliased && m.claim(own) > 0 {
			return []target{{m, own}}, nil
		}
		if claim := m.claim(uri); claim > best {
			best, targets = claim, []target{{m, uri}}
		} else if claim == best && claim <= len(uri) {
			targets = append(targets, target{m, uri})
		}
	}
	if targets == nil {
		return nil, &mcpwire.Error{Code: mcpwire.CodeInvalidParams, Message: "Resource not found", Data: mcpwire.JSON(mcpwire.Object{"uri": uri})}
	}
	return targets, nil
}

// claim is the length of the start of a URI that one of the upstream's templates
// fixes, and more than its whole length if the upstream lists it.
func (m *mount) claim(uri string) (length int) {
	if slices.ContainsFunc(m.entries[resourceList], func(e entry) bool { return e.own == uri }) {
		return len(uri) + 1
	}
	for _, e := range m.entries[templateList] {
		if fixed, _, _ := strings.Cut(e.own, "{"); strings.HasPrefix(uri, fixed) {
			length = max(length, len(fixed))
		}
	}
	return length
}

// Relay answers prompts/get, resources/read or completion/complete.
func (g *Gateway) Relay(ctx context.Context, caller tool.Caller, method string, req *tool.Request) (result jsontext.Value, err error) {
	v, subject := g.view.Load(), req.Params
	key, find := "uri", v.resource
	if method == "completion/complete" {
		subject = mcpwire.Get(req.Params, "ref")
	}
	if method == "prompts/get" || method == "completion/complete" && mcpwire.Text(mcpwire.Get(subject, "type")) == "ref/prompt" {
		key, find = "name", v.prompt
	}
	asked := mcpwire.Text(mcpwire.Get(subject, key))
	targets, err := find(caller, asked)
	for _, t := range targets {
		change := mcpwire.Set{Name: key, Value: mcpwire.Quote(t.own)}
		if method == "completion/complete" {
			change = mcpwire.Set{Name: "ref", Value: mcpwire.Edit(subject, change)}
		}
		if result, err = t.relay(ctx, errand{caller: caller, method: method, Request: req, changes: []mcpwire.Set{change}}); err == nil {
			if method == "resources/read" && t.own != asked {
				result = readAs(result, t.own, asked)
			}
			return result, nil
		}
		// Another's resource of the same name must not stand in for one whose server is down.
		if tool.CodeOf(err) != tool.Internal && t.claim(t.own) > 0 {
			break
		}
	}
	if refusal, ok := err.(*mcpwire.Error); ok && method == "completion/complete" && refusal.Code == mcpwire.CodeMethodNotFound { //nolint:errorlint // as forward returns it
		return jsontext.Value(`{"completion":{"values":[]}}`), nil // we have declared completions for all
	}
	return nil, err
}

func (m *mount) relay(ctx context.Context, e errand) (jsontext.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	return m.forward(ctx, e)
}

// readAs gives a resource's contents the URI by which the client asked for them.
func readAs(result jsontext.Value, own, asked string) jsontext.Value {
	var contents []jsontext.Value
	if tool.Unmarshal(mcpwire.Get(result, "contents"), &contents) != nil {
		return result
	}
	for i, content := range contents {
		if mcpwire.Text(mcpwire.Get(content, "uri")) == own {
			contents[i] = mcpwire.Edit(content, mcpwire.Set{Name: "uri", Value: mcpwire.Quote(asked)})
		}
	}
	return mcpwire.Edit(result, mcpwire.Set{Name: "contents", Value: mcpwire.JSON(contents)})
}
