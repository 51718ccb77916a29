package edit

import (
	"context"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"magpie/internal/tool"
)

// AllowSender adds a number to qq.allowed_senders, or takes it out. The others keep their comments.
func (c Config) AllowSender(ctx context.Context, number int64, allow bool) error {
	return c.change(ctx, func(d *Document, _ *yaml.Node) error {
		for removed := false; ; removed = true { // a number may be listed twice
			root, err := d.Root()
			if err != nil {
				return err
			}
			items := Items(Get(root, "qq", "allowed_senders"))
			i := slices.IndexFunc(items, func(item *yaml.Node) bool { return item.Value == strconv.FormatInt(number, 10) })
			switch {
			case allow && i < 0:
				return d.Set(Value(number), "qq", "allowed_senders", len(items))
			case allow || removed && i < 0:
				return nil
			case i < 0:
				return tool.Errorf(tool.NotFound, "%d is not an item of a list at qq.allowed_senders in %s; take it out by hand", number, c.Path)
			}
			if err := d.Set(nil, "qq", "allowed_senders", i); err != nil {
				return err
			}
		}
	})
}
