package mcpserver

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

func (s *Server) listTools(ctx context.Context, x *exchange) (jsontext.Value, error) {
	s.opts.Upstreams.Settle(ctx)
	var entries []jsontext.Value
	for _, t := range s.opts.Tools.List(x.caller) {
		entries = append(entries, t.Listing())
	}
	return page("tools", entries), nil
}

// page is a whole list in one page, since several hosts never ask for a second.
func page(name string, entries []jsontext.Value) jsontext.Value {
	result := []byte(`{"` + name + `":[`)
	for i, entry := range entries {
		if i > 0 {
			result = append(result, ',')
		}
		result = append(result, entry...)
	}
	return append(result, "]}"...)
}

func (s *Server) callTool(ctx context.Context, x *exchange) (jsontext.Value, error) {
	if !s.has(x.caller, x.name) {
		s.opts.Upstreams.Settle(ctx) // a client from before a restart calls without listing first
	}
	return s.parking.run(ctx, x, func(ctx context.Context, req *tool.Request) (jsontext.Value, error) {
		result := s.opts.Tools.Call(ctx, tool.Call{Name: x.name, Args: x.arguments, Caller: x.caller, Request: req})
		if result.Err != nil {
			if refusal, ok := result.Err.Detail.(*mcpwire.Error); ok {
				return nil, refusal
			}
			if result.Err.Code == tool.NotFound && !s.has(x.caller, x.name) {
				return nil, result.Err // a protocol error, as MCP has it
			}
		}
		return result.Wire(), nil
	})
}

// has reports whether a tool is on, and open to the caller.
func (s *Server) has(caller tool.Caller, name string) bool {
	_, ok := s.opts.Tools.Lookup(caller, name)
	return ok
}

func (s *Server) prompts(caller tool.Caller) []tool.Prompt {
	return slices.DeleteFunc(slices.Clone(s.opts.Offer().Prompts), func(p tool.Prompt) bool { return !s.has(caller, p.Needs) })
}

func (s *Server) shelves(caller tool.Caller) []tool.Shelf {
	return slices.DeleteFunc(slices.Clone(s.opts.Offer().Shelves), func(shelf tool.Shelf) bool { return !s.has(caller, shelf.Needs) })
}

func (s *Server) promptNamed(caller tool.Caller, name string) (tool.Prompt, bool) {
	for _, prompt := range s.prompts(caller) {
		if prompt.Name == name {
			return prompt, true
		}
	}
	return tool.Prompt{}, false
}

func (s *Server) shelfOf(caller tool.Caller, uri string) (tool.Shelf, bool) {
	for _, shelf := range s.shelves(caller) {
		if prefix, _, _ := strings.Cut(shelf.Template, "{"); strings.HasPrefix(uri, prefix) {
			return shelf, true
		}
	}
	return tool.Shelf{}, false
}

// merged is a list of our own entries followed by the upstreams'.
func (s *Server) merged(ctx context.Context, x *exchange, name string, own []jsontext.Value) jsontext.Value {
	s.opts.Upstreams.Settle(ctx)
	return page(name, append(own, s.opts.Upstreams.List(x.caller, x.Method)...))
}

func (s *Server) relay(ctx context.Context, x *exchange) (jsontext.Value, error) {
	s.opts.Upstreams.Settle(ctx)
	return s.parking.run(ctx, x, func(ctx context.Context, req *tool.Request) (jsontext.Value, error) {
		return s.opts.Upstreams.Relay(ctx, x.caller, x.Method, req)
	})
}

func (s *Server) listPrompts(ctx context.Context, x *exchange) (jsontext.Value, error) {
	var own []jsontext.Value
	for _, prompt := range s.prompts(x.caller) {
		own = append(own, mcpwire.JSON(prompt))
	}
	return s.merged(ctx, x, "prompts", own), nil
}

func (s *Server) getPrompt(ctx context.Context, x *exchange) (jsontext.Value, error) {
	prompt, ok := s.promptNamed(x.caller, x.name)
	if !ok {
		return s.relay(ctx, x)
	}
	args := map[string]string{}
	for _, arg := range prompt.Arguments {
		args[arg.Name] = mcpwire.Text(mcpwire.Get(x.arguments, arg.Name))
		if arg.Required && args[arg.Name] == "" {
			return nil, tool.Errorf(tool.Invalid, "the prompt %s needs the argument %q", prompt.Name, arg.Name)
		}
	}
	text, err := prompt.Text(tool.WithCaller(ctx, x.caller), args)
	if err != nil {
		return nil, err
	}
	return tool.Marshal(mcpwire.Object{
		"description": prompt.Description,
		"messages":    []mcpwire.Object{{"role": "user", "content": tool.Text(text)}},
	})
}

func (s *Server) listResources(ctx context.Context, x *exchange) (jsontext.Value, error) {
	var own []jsontext.Value
	for _, shelf := range s.shelves(x.caller) {
		resources, err := shelf.List(tool.WithCaller(ctx, x.caller))
		if err != nil {
			s.opts.Log.Warn("resources left out of the list", "shelf", shelf.Name, "error", err)
		}
		for _, resource := range resources {
			own = append(own, mcpwire.JSON(resource))
		}
	}
	return s.merged(ctx, x, "resources", own), nil
}

func (s *Server) listTemplates(ctx context.Context, x *exchange) (jsontext.Value, error) {
	var own []jsontext.Value
	for _, shelf := range s.shelves(x.caller) {
		own = append(own, mcpwire.JSON(mcpwire.Object{"uriTemplate": shelf.Template, "name": shelf.Name, "description": shelf.Description}))
	}
	return s.merged(ctx, x, "resourceTemplates", own), nil
}

func (s *Server) readResource(ctx context.Context, x *exchange) (jsontext.Value, error) {
	uri := mcpwire.Text(mcpwire.Get(x.Params, "uri"))
	shelf, ok := s.shelfOf(x.caller, uri)
	if !ok {
		return s.relay(ctx, x)
	}
	resource, err := shelf.Read(tool.WithCaller(ctx, x.caller), uri)
	if err != nil {
		return nil, err
	}
	contents := mcpwire.Object{"uri": uri, "text": resource.Text}
	if resource.MIMEType != "" {
		contents["mimeType"] = resource.MIMEType
	}
	return tool.Marshal(mcpwire.Object{"contents": []mcpwire.Object{contents}})
}

func (s *Server) complete(ctx context.Context, x *exchange) (jsontext.Value, error) {
	_, ownPrompt := s.promptNamed(x.caller, mcpwire.Text(mcpwire.Get(x.Params, "ref", "name")))
	_, ownShelf := s.shelfOf(x.caller, mcpwire.Text(mcpwire.Get(x.Params, "ref", "uri")))
	if ownPrompt || ownShelf {
		return jsontext.Value(`{"completion":{"values":[]}}`), nil
	}
	return s.relay(ctx, x)
}
