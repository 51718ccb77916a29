package gateway

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"time"

	"magpie/internal/kb/keyword"
	"magpie/internal/mcpwire"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// IsMetaTool reports whether name is that of one of the gateway's own tools.
func IsMetaTool(name string) bool {
	return slices.Contains([]string{"mcp_list_servers", "mcp_list_tools", "mcp_search_tools", "mcp_call_tool"}, name)
}

// metaTools let a model find and call upstream tools that are not in its list. Where
// they are in its list, only the servers' status is worth the space.
func (g *Gateway) metaTools() []tool.Tool {
	spec := func(name, description string) tool.Spec {
		s := tool.Spec{Name: name, Description: description, Effect: tool.Reads, Reach: tool.Local, Hidden: !g.settings.OnDemand}
		return s.Needs(len(g.settings.Servers) > 0, "mcpServers")
	}
	servers := spec("mcp_list_servers", "List the connected MCP servers, and why any has failed.")
	servers.Hidden = false
	call := spec("mcp_call_tool", "Call a tool found with mcp_search_tools or mcp_list_tools.")
	call.Effect, call.Reach = tool.Destroys, tool.Public
	for _, server := range g.settings.Servers {
		call.Timeout = max(call.Timeout, server.CallTimeout+time.Second)
	}
	return []tool.Tool{
		tool.New(servers, g.listServers),
		tool.New(spec("mcp_list_tools", "List the tools of one MCP server, or of all."), g.listTools),
		tool.New(spec("mcp_search_tools", "Find more tools by what they do, with their input schemas. "+
			"Use it when no listed tool fits; most are described in English."), g.searchTools),
		tool.NewRaw(call, g.callNamed),
	}
}

type serverOut struct {
	Name   string   `json:"name"`
	State  State    `json:"state"`
	Tools  int      `json:"tools"`
	Cause  string   `json:"cause,omitzero"`
	Stderr []string `json:"stderr,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

type serversOut struct {
	Servers []serverOut `json:"servers"`
}

// shows reports whether a caller may know of the server.
func (m *mount) shows(caller tool.Caller) bool {
	return caller.MayUse(m.whole) || len(usable(caller, m.tools)) > 0
}

func usable(caller tool.Caller, tools []offeredTool) []offeredTool {
	return slices.DeleteFunc(slices.Clone(tools), func(t offeredTool) bool { return !caller.MayUse(t.Name) })
}

func (g *Gateway) settled(ctx context.Context) *view {
	g.Settle(ctx)
	return g.view.Load()
}

func (g *Gateway) listServers(ctx context.Context, _ struct{}) (out serversOut, _ error) {
	const maxNotes = 10
	caller := tool.CallerFrom(ctx)
	for _, m := range g.settled(ctx).mounts {
		if !m.shows(caller) {
			continue
		}
		status := m.status()
		server := serverOut{Name: status.Name, State: status.State, Tools: len(usable(caller, m.tools))}
		if isOwner(caller) {
			if server.Cause, server.Notes = status.Cause, status.Notes; server.Cause != "" {
				server.Stderr = status.Stderr
			}
			if len(server.Notes) > maxNotes {
				server.Notes = append(server.Notes[:maxNotes:maxNotes], "more are in the console")
			}
		}
		out.Servers = append(out.Servers, server)
	}
	return out, nil
}

// toolsOf returns the tools of a named server, or of all, that the caller may use.
func (v *view) toolsOf(caller tool.Caller, server string) ([]offeredTool, error) {
	if server == "" {
		return usable(caller, v.tools), nil
	}
	for _, m := range v.mounts {
		if m.server.Name != server || !m.shows(caller) {
			continue
		}
		if status := m.status(); len(m.tools) == 0 && status.State != Connected {
			return nil, tool.Errorf(tool.Unavailable, "the server %s is not connected; mcp_list_servers says why", server)
		}
		return usable(caller, m.tools), nil
	}
	return nil, tool.Errorf(tool.NotFound, "no server is named %.80q; mcp_list_servers lists them", server)
}

type toolOut struct {
	Server      string         `json:"server"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"inputSchema,omitzero"`
}

type toolsOut struct {
	Tools []toolOut `json:"tools"`
	Note  string    `json:"note,omitzero"`
	Next  int       `json:"next_offset,omitzero"`
}

type listIn struct {
	Server string `json:"server,omitempty"`
	Offset int    `json:"offset,omitempty" range:"0,1e9"`
}

func (g *Gateway) listTools(ctx context.Context, in listIn) (toolsOut, error) {
	const page, summary = 100, 120
	tools, err := g.settled(ctx).toolsOf(tool.CallerFrom(ctx), in.Server)
	out := toolsOut{Note: "mcp_search_tools with a tool's name gives its whole description and schema"}
	if tools = tools[min(in.Offset, len(tools)):]; len(tools) > page {
		tools, out.Next = tools[:page], in.Offset+page
	}
	for _, t := range tools {
		description, cut := text.Cut(strings.Join(strings.Fields(t.Description), " "), summary)
		if cut {
			description += "…"
		}
		out.Tools = append(out.Tools, toolOut{Server: t.Server, Name: t.own, Description: description})
	}
	return out, err
}

type searchIn struct {
	Query string `json:"query"`
	Limit int    `json:"limit" default:"5" range:"1,20"`
}

func (g *Gateway) searchTools(ctx context.Context, in searchIn) (out toolsOut, _ error) {
	v, caller, query := g.settled(ctx), tool.CallerFrom(ctx), strings.TrimSpace(in.Query)
	named := func(t offeredTool) bool { return t.Name == query || t.own == query }
	found := slices.DeleteFunc(slices.Clone(v.tools), func(t offeredTool) bool { return !named(t) })
	for _, hit := range v.index().Search(query, len(v.tools)) {
		if t := v.tools[hit.Index]; !named(t) {
			found = append(found, t)
		}
	}
	found = usable(caller, found)
	for _, t := range found[:min(len(found), in.Limit)] {
		out.Tools = append(out.Tools, toolOut{t.Server, t.own, t.Description, t.Schema})
	}
	if out.Tools == nil {
		out.Note = "nothing matches; try English words, or browse with mcp_list_tools"
	}
	return out, nil
}

func (v *view) newIndex() *keyword.List {
	texts := make([]keyword.Text, len(v.tools))
	for i, t := range v.tools {
		body := []string{t.Description}
		for _, arg := range t.Arguments() {
			body = append(body, arg.Name)
		}
		texts[i] = keyword.Text{Title: t.Server + " " + t.own, Body: strings.Join(body, "\n")}
	}
	return keyword.NewList(texts)
}

type callIn struct {
	Server    string         `json:"server,omitempty"`
	Name      string         `json:"name" alias:"tool"`
	Arguments jsontext.Value `json:"arguments,omitempty"`
}

func (g *Gateway) callNamed(ctx context.Context, call tool.Call, in callIn) (tool.Result, error) {
	tools, err := g.settled(ctx).toolsOf(call.Caller, in.Server)
	if err != nil {
		return tool.Result{}, err
	}
	matches := slices.DeleteFunc(slices.Clone(tools), func(t offeredTool) bool { return t.own != in.Name })
	if len(matches) == 0 {
		matches = slices.DeleteFunc(tools, func(t offeredTool) bool { return t.Name != in.Name })
	}
	switch {
	case len(matches) == 0:
		return tool.Result{}, tool.Errorf(tool.NotFound, "no tool %.80q is available there; find one with mcp_search_tools", in.Name)
	case len(matches) > 1:
		return tool.Result{}, tool.Errorf(tool.Invalid, "%s and %s both have a tool %q; name the server", matches[0].Server, matches[1].Server, in.Name)
	}
	call.Name, call.Args = matches[0].Name, in.Arguments
	// The plugin took the arguments as a string of JSON, and models often send them so.
	if inner := jsontext.Value(mcpwire.Text(in.Arguments)); inner.IsValid() {
		call.Args = inner
	}
	return g.opts.Call(ctx, call), nil
}
