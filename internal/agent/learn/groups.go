package learn

import (
	"context"
	"strconv"
	"strings"

	"magpie/internal/store"
	"magpie/internal/tool"
)

// FollowGroups passes each mention that is answered in a QQ group to learn, with a caller that
// reaches only that group's memory. It reads what the store has recorded, so that the code which
// answers groups needs no way to the catalog. One process at a time does it, until ctx ends.
func FollowGroups(ctx context.Context, st *store.Store, learn func(tool.Caller, Exchange)) {
	st.Hold(ctx, "group-learning", func(ctx context.Context, _ store.Lease) {
		posted, unsubscribe := st.Subscribe(store.QQOutboxTopic)
		defer unsubscribe()
		position, err := st.LastMentionPosition(ctx)
		for err == nil {
			select {
			case <-posted:
			case <-ctx.Done():
				return
			}
			var mentions []store.AnsweredMention
			mentions, err = st.AnsweredMentions(ctx, position)
			for _, m := range mentions {
				position = m.Position
				caller, err := tool.Owner("qq-group").For("qq:"+strconv.FormatInt(m.User, 10), "qq:"+strings.TrimPrefix(m.Chat, "group:"))
				if err == nil {
					learn(caller, Exchange{UserMessage: m.Text, SpeakerName: m.Name, InGroup: true})
				}
			}
		}
	})
}
