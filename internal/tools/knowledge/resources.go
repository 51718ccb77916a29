package knowledge

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"magpie/internal/kb"
	"magpie/internal/tool"
)

const (
	documentURI = "kb://document/"
	// mostShelved is as many documents as a host's menu can usefully show.
	mostShelved = 200
)

// Offer gives MCP clients the documents as resources.
func (s *Service) Offer() tool.Offer {
	return tool.Offer{Shelves: []tool.Shelf{{
		Name: "knowledge", Description: "A memory or document in the knowledge base, by its doc_id",
		Template: documentURI + "{id}", Needs: "kb_get", List: s.listResources, Read: s.readResource,
	}}}
}

func resource(d kb.Document, preview string) tool.Resource {
	return tool.Resource{
		URI: documentURI + strconv.FormatInt(d.ID, 10), Name: cmp.Or(d.Title, strings.Join(strings.Fields(preview), " "), d.Source),
		Description: d.Source, MIMEType: "text/plain",
	}
}

func (s *Service) listResources(ctx context.Context) ([]tool.Resource, error) {
	listed, _, err := s.Base.List(ctx, tool.CallerFrom(ctx).Reads, nil, 0, mostShelved)
	resources := make([]tool.Resource, len(listed))
	for i, l := range listed {
		resources[i] = resource(l.Document, l.Preview)
	}
	return resources, err
}

func (s *Service) readResource(ctx context.Context, uri string) (tool.Resource, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(uri, documentURI), 10, 64)
	if err != nil {
		return tool.Resource{}, tool.Errorf(tool.NotFound, "%.100q is not of the form %s12", uri, documentURI)
	}
	doc, content, err := s.Base.Get(ctx, tool.CallerFrom(ctx).Reads, kb.IDKey(id), 0, math.MaxInt)
	r := resource(doc, "")
	r.Text = content
	return r, err
}
