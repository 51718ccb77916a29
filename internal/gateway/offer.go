package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"magpie/internal/gateway/schema"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// The lists that an upstream has, as indexes of listKinds.
const (
	toolList = iota
	promptList
	resourceList
	templateList
)

// listKind says how to fetch a list. Key is the member that identifies an entry.
type listKind struct{ method, capability, member, key, notice string }

var listKinds = [...]listKind{
	toolList:     {"tools/list", "tools", "tools", "name", "notifications/tools/list_changed"},
	promptList:   {"prompts/list", "prompts", "prompts", "name", "notifications/prompts/list_changed"},
	resourceList: {"resources/list", "resources", "resources", "uri", "notifications/resources/list_changed"},
	templateList: {"resources/templates/list", "resources", "resourceTemplates", "uriTemplate", "notifications/resources/list_changed"},
}

const (
	maxEntries = 10_000
	// sideListTime is how long prompts and resources can hold up a connection's tools.
	sideListTime = 2 * time.Second
)

// lists is what an upstream has said that it offers, in its own words.
type lists struct {
	// Endpoint is a digest, so that what is remembered is not applied to a changed entry.
	Endpoint string                           `json:"endpoint"`
	Entries  [len(listKinds)][]jsontext.Value `json:"entries"`
	// Readable is set if it serves resources, which it need not list.
	Readable bool `json:"readable"`
}

// offer is an upstream's lists with its tools checked. It is never changed.
type offer struct {
	lists
	tools []tool.Tool // under their own names, and without Run
	notes []string
}

func (u *upstream) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []any{u.server.Command, u.server.Args, u.server.Env, u.server.Dir, u.server.URL, u.server.Header})))
}

// recall offers what the upstream had when it was last seen, so that nobody need wait for it.
func (u *upstream) recall() {
	ctx, cancel := context.WithTimeout(u.life, sideListTime)
	defer cancel()
	var remembered lists
	saved, err := u.gateway.opts.Memory.LoadUpstream(ctx, u.server.Name)
	if err == nil && tool.Unmarshal(saved, &remembered) == nil && remembered.Endpoint == u.digest() {
		u.adopt(remembered)
		u.markKnown()
	}
}

// learn fetches every list. Only the tools are needed for the connection to count.
func (u *upstream) learn(ctx context.Context, c *conn) error {
	learnt := u.offer.Load().lists
	learnt.Endpoint, learnt.Readable = u.digest(), c.can("resources")
	side, cancel := context.WithTimeout(ctx, sideListTime)
	defer cancel()
	var fetching sync.WaitGroup
	for i := promptList; i < len(listKinds); i++ {
		fetching.Go(func() {
			if entries, err := c.list(side, listKinds[i]); err == nil {
				learnt.Entries[i] = entries
			} else {
				c.markStale(i)
			}
		})
	}
	tools, err := c.list(ctx, listKinds[toolList])
	if fetching.Wait(); err != nil {
		return fmt.Errorf("tools/list failed: %w", err)
	}
	learnt.Entries[toolList] = tools
	u.remember(learnt)
	return nil
}

// refresh fetches the lists that the upstream has said are stale.
func (u *upstream) refresh(ctx context.Context, c *conn) {
	ctx, cancel := context.WithTimeout(ctx, u.server.ConnectTimeout)
	defer cancel()
	stale, learnt := c.staleLists.Swap(0), u.offer.Load().lists
	for i, kind := range listKinds {
		if stale&(1<<i) == 0 {
			continue
		}
		if entries, err := c.list(ctx, kind); err == nil {
			learnt.Entries[i] = entries
			u.remember(learnt)
		} else if u.life.Err() == nil {
			u.log.Warn("upstream's list is kept as it was", "method", kind.method, "error", err)
		}
	}
}

func (u *upstream) remember(learnt lists) {
	if reflect.DeepEqual(learnt, u.offer.Load().lists) {
		return
	}
	u.adopt(learnt)
	for _, note := range u.offer.Load().notes {
		u.log.Debug(note)
	}
	ctx, cancel := context.WithTimeout(context.Background(), sideListTime)
	defer cancel()
	if err := u.gateway.opts.Memory.SaveUpstream(ctx, u.server.Name, mcpwire.JSON(learnt)); err != nil {
		u.log.Warn("upstream's tools will not be remembered", "error", err)
	}
}

func (u *upstream) adopt(learnt lists) {
	o := &offer{lists: learnt}
	for _, entry := range learnt.Entries[toolList] {
		t, notes, err := checkTool(entry)
		for _, note := range notes {
			o.notes = append(o.notes, fmt.Sprintf("%s was mended: %s", t.Name, note))
		}
		if err != nil {
			o.notes = append(o.notes, fmt.Sprintf("%s is left out: %v", t.Name, err))
		} else {
			o.tools = append(o.tools, t)
		}
	}
	u.offer.Store(o)
	u.gateway.merge()
}

// list fetches all pages of a list. Entries without a key, or with a repeated one, are of no use.
func (c *conn) list(ctx context.Context, kind listKind) (entries []jsontext.Value, err error) {
	// Hand-written servers with only tools often declare nothing.
	if !c.can(kind.capability) && (kind.capability != "tools" || c.can("prompts") || c.can("resources")) {
		return nil, nil
	}
	keys, cursors, size := map[string]bool{"": true}, map[string]bool{}, 0
	var params jsontext.Value
	for {
		result, err := c.request(ctx, kind.method, params)
		if refusal, ok := errors.AsType[*mcpwire.Error](err); ok && refusal.Code == mcpwire.CodeMethodNotFound {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		var page []jsontext.Value
		if tool.Unmarshal(mcpwire.Get(result, kind.member), &page) != nil {
			return nil, fmt.Errorf("its answer has no list of %s", kind.member)
		}
		for _, entry := range page {
			if key := mcpwire.Text(mcpwire.Get(entry, kind.key)); !keys[key] {
				keys[key], entries = true, append(entries, tidy(kind, entry))
			}
		}
		cursor := mcpwire.Text(mcpwire.Get(result, "nextCursor"))
		if size += len(result); cursor == "" || cursors[cursor] {
			return entries, nil
		}
		if len(entries) >= maxEntries || len(cursors) >= maxEntries || size > c.limit() {
			c.upstream.log.Warn("upstream's list is too long, and was cut", "method", kind.method, "kept", len(entries))
			return entries, nil
		}
		cursors[cursor], params = true, mcpwire.JSON(mcpwire.Object{"cursor": cursor})
	}
}

func checkTool(entry jsontext.Value) (t tool.Tool, notes []string, err error) {
	t.Name, t.Description = mcpwire.Text(mcpwire.Get(entry, "name")), mcpwire.Text(mcpwire.Get(entry, "description"))
	if t.Schema, notes, err = schema.Input(mcpwire.Get(entry, "inputSchema")); err != nil {
		return t, nil, err
	}
	output := mcpwire.Get(entry, "outputSchema")
	if output != nil {
		if output = schema.Output(output); output == nil {
			notes = append(notes, "left out its unsound output schema")
		}
	}
	t.Definition = mcpwire.Edit(entry, mcpwire.Set{Name: "inputSchema", Value: t.Schema}, mcpwire.Set{Name: "outputSchema", Value: output})

	// Where a hint is absent, the protocol's default is the cautious one.
	hints := mcpwire.Get(entry, "annotations")
	t.Effect, t.Reach, t.Idempotent = tool.Destroys, tool.Public, mcpwire.Get(hints, "idempotentHint").Kind() == 't'
	if mcpwire.Get(hints, "readOnlyHint").Kind() == 't' {
		t.Effect = tool.Reads
	} else if mcpwire.Get(hints, "destructiveHint").Kind() == 'f' {
		t.Effect = tool.Adds
	}
	if mcpwire.Get(hints, "openWorldHint").Kind() == 'f' {
		t.Reach = tool.Local
	}
	return t, notes, nil
}
