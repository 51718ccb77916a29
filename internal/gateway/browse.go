package gateway

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// Prompts returns the upstreams' prompts for a reader that knows only text.
// A prompt of several messages becomes one text.
func (g *Gateway) Prompts(caller tool.Caller) (prompts []tool.Prompt) {
	for _, listing := range g.List(caller, "prompts/list") {
		var prompt tool.Prompt
		if tool.Unmarshal(listing, &prompt) != nil {
			continue
		}
		prompt.Text = func(ctx context.Context, args map[string]string) (string, error) {
			result, err := g.browse(ctx, caller, "prompts/get", mcpwire.Object{"name": prompt.Name, "arguments": args})
			var texts []string
			for _, message := range mcpwire.Unbatch(mcpwire.Get(result, "messages")) {
				texts = append(texts, textOf(mcpwire.Get(message, "content")))
			}
			return strings.Join(texts, "\n\n"), err
		}
		prompts = append(prompts, prompt)
	}
	return prompts
}

// Resources returns the upstreams' resources, without their text.
func (g *Gateway) Resources(caller tool.Caller) (resources []tool.Resource) {
	for _, listing := range g.List(caller, "resources/list") {
		var resource tool.Resource
		if tool.Unmarshal(listing, &resource) == nil {
			resources = append(resources, resource)
		}
	}
	return resources
}

// ReadResource returns the text of an upstream's resource.
func (g *Gateway) ReadResource(ctx context.Context, caller tool.Caller, uri string) (string, error) {
	result, err := g.browse(ctx, caller, "resources/read", mcpwire.Object{"uri": uri})
	var texts []string
	for _, content := range mcpwire.Unbatch(mcpwire.Get(result, "contents")) {
		texts = append(texts, textOf(content))
	}
	return strings.Join(texts, "\n\n"), err
}

func (g *Gateway) browse(ctx context.Context, caller tool.Caller, method string, params mcpwire.Object) (jsontext.Value, error) {
	g.Settle(ctx)
	return g.Relay(ctx, caller, method, &tool.Request{Params: mcpwire.JSON(params)})
}

func textOf(content jsontext.Value) string {
	if embedded := mcpwire.Get(content, "resource"); embedded != nil {
		content = embedded
	}
	if text := mcpwire.Get(content, "text"); text != nil {
		return mcpwire.Text(text)
	}
	return fmt.Sprintf("[not text, and left out: %s %s]", mcpwire.Text(mcpwire.Get(content, "mimeType")), mcpwire.Text(mcpwire.Get(content, "uri")))
}
