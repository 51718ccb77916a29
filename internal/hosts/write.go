package hosts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"magpie/internal/edit"
)

// Snippet is magpie's entry as it stands in the host's file. The link must suit the host.
func (h Host) Snippet(link Link) string {
	d := &edit.Document{}
	if err := h.format.put(d, h.entry(link)); err != nil {
		panic(err) // there is no file to be at fault
	}
	return d.Text
}

// Write puts magpie's entry into the host's file at path, and returns where the old file is kept.
// That is nowhere if there was none, or if it already had the entry.
func (h Host) Write(ctx context.Context, path string, link Link) (backup string, err error) {
	return edit.Rewrite(ctx, path, true, func(old string) (string, error) {
		d := &edit.Document{Name: path, Text: old}
		servers, err := h.format.servers(d)
		if err != nil {
			return "", fmt.Errorf("%w; the file was left as it is", err)
		}
		if _, isList := h.format.(namedList); isList && strings.TrimSpace(old) == "" {
			d.Text = "name: Local config\nversion: 1.0.0\nschema: v1\n" // Continue refuses a file without them
		}
		entry, earlier := h.entry(link), edit.Get(servers, entryName)
		keepOwnersAdditions(entry, earlier)
		if earlier == nil || !sameMembers(entry, earlier) {
			err = h.format.put(d, entry)
		}
		return d.Text, err
	})
}

// keepOwnersAdditions carries over what an earlier entry said beyond how to connect, such as
// variables, timeouts and approved tools.
func keepOwnersAdditions(entry, earlier *yaml.Node) {
	connecting := []string{"name", "active", "type", "transport", "command", "args", "url", "httpUrl", "baseUrl", "headers", "http_headers", "bearer_token_env_var", "apiKey", "requestOptions"}
	if edit.Get(entry, "command") == nil {
		connecting = append(connecting, "env", "cwd")
	}
	for key, value := range edit.Members(earlier) {
		// What was meant for one address, such as a proxy's key, must not go to another.
		ofRequests := slices.Contains([]string{"headers", "http_headers", "requestOptions"}, key) && addressOf(entry) == addressOf(earlier)
		if own := edit.Get(entry, key); own != nil && (key == "env" || ofRequests) {
			addMissing(own, value)
		} else if !slices.Contains(connecting, key) {
			edit.Put(entry, key, value)
		}
	}
}

func addressOf(entry *yaml.Node) string {
	return cmp.Or(edit.Text(entry, "url"), edit.Text(entry, "httpUrl"), edit.Text(entry, "baseUrl"))
}

// addMissing copies the members that own lacks, apart from earlier forms of the token.
func addMissing(own, earlier *yaml.Node) {
	for name, value := range edit.Members(earlier) {
		if inner := edit.Get(own, name); inner != nil {
			addMissing(inner, value)
		} else if own.Kind == yaml.MappingNode && !strings.EqualFold(name, "Authorization") && !strings.EqualFold(name, "X-API-Key") {
			edit.Put(own, name, value)
		}
	}
}

func sameMembers(entry, earlier *yaml.Node) bool {
	for key, value := range edit.Members(entry) {
		if old := edit.Get(earlier, key); old == nil || string(edit.JSON(old)) != string(edit.JSON(value)) {
			return false
		}
	}
	return true
}
