package store

import "context"

// AnsweredMention is what a member said in a group, which the bot has since answered.
type AnsweredMention struct {
	// Position rises with each answer.
	Position   int64
	Chat       string
	User       int64
	Name, Text string
}

// LastMentionPosition is a position that no earlier answer is beyond.
func (s *Store) LastMentionPosition(ctx context.Context) (int64, error) {
	position, _, err := value[int64](ctx, s, `SELECT COALESCE(max(id), 0) FROM qq_outbox`)
	return position, err
}

// AnsweredMentions lists the mentions beyond a position, in order.
func (s *Store) AnsweredMentions(ctx context.Context, after int64) ([]AnsweredMention, error) {
	return list(ctx, s, func(m *AnsweredMention) []any { return []any{&m.Position, &m.Chat, &m.User, &m.Name, &m.Text} },
		`SELECT o.id, o.chat, m.user_id, m.name, m.text FROM qq_outbox o
		JOIN qq_messages m ON m.chat = o.chat AND m.message_id = o.about_id AND m.user_id = o.about_user
		WHERE o.id > $1 AND o.part = 0 AND o.chat LIKE 'group:%' ORDER BY o.id`, after)
}
