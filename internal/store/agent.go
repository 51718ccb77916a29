package store

import (
	"context"
	"errors"
	"time"
)

// keptEntries is how many of a conversation's newest entries are kept.
const keptEntries = 10_000

// ErrConversationMoved refuses entries that were written without knowing the newest ones.
var ErrConversationMoved = errors.New("the conversation has moved on")

func conversationArea(name string) string { return "conversation:" + name }

// NextEntry returns the number that the conversation's next entry will have.
func (s *Store) NextEntry(ctx context.Context, conversation string) (int64, error) {
	next, _, err := value[int64](ctx, s, `SELECT next_seq FROM conversations WHERE name = $1`, conversation)
	return next, err
}

// EachEntry visits the entries numbered below next, newest first, for as long as visit wants more.
func (s *Store) EachEntry(ctx context.Context, conversation string, next int64, visit func(body []byte) (more bool, err error)) error {
	const page = 100
	for ; ; next -= page {
		bodies, err := values[[]byte](ctx, s, `SELECT body FROM conversation_entries
			WHERE conversation = $1 AND seq < $2 AND seq >= $3 ORDER BY seq DESC`, conversation, next, next-page)
		for _, body := range bodies {
			if more, err := visit(body); !more || err != nil {
				return err
			}
		}
		if len(bodies) < page {
			return err
		}
	}
}

// AppendEntries adds entries numbered from next, or fails with [ErrConversationMoved].
func (s *Store) AppendEntries(ctx context.Context, conversation string, next int64, bodies []string) error {
	return s.write(ctx, conversationArea(conversation), func(tx *txn) error {
		if err := tx.fenced(ctx); err != nil {
			return err
		}
		end := next + int64(len(bodies))
		changed, err := tx.exec(ctx, `INSERT INTO conversations (name, next_seq) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET next_seq = $2 WHERE conversations.next_seq = $3`, conversation, end, next)
		if err != nil {
			return err
		}
		if changed == 0 {
			return ErrConversationMoved
		}
		var rows []any
		for i, body := range bodies {
			rows = append(rows, conversation, next+int64(i), body)
		}
		if err := tx.insert(ctx, "conversation_entries", []string{"conversation", "seq", "body"}, rows); err != nil || end <= keptEntries {
			return err
		}
		_, err = tx.exec(ctx, `DELETE FROM conversation_entries WHERE conversation = $1 AND seq < $2`, conversation, end-keptEntries)
		return err
	})
}

// ResetConversation deletes a conversation's entries. A turn that is under way can add no more.
func (s *Store) ResetConversation(ctx context.Context, conversation string) error {
	return s.clearConversation(ctx, conversation, `UPDATE conversations SET next_seq = next_seq + 1 WHERE name = $1`)
}

// DeleteConversation leaves no trace of a conversation whose name will not be used again.
func (s *Store) DeleteConversation(ctx context.Context, conversation string) error {
	return s.clearConversation(ctx, conversation, `DELETE FROM conversations WHERE name = $1`)
}

func (s *Store) clearConversation(ctx context.Context, conversation, first string) error {
	return s.write(ctx, conversationArea(conversation), func(tx *txn) error {
		if _, err := tx.exec(ctx, first, conversation); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `DELETE FROM conversation_entries WHERE conversation = $1`, conversation)
		return err
	})
}

// ApprovalsTopic is notified when a question to the owner is asked, answered or withdrawn.
const ApprovalsTopic = "approvals"

// AddApproval records a question, and clears away those that a crash left behind.
func (s *Store) AddApproval(ctx context.Context, id, body string, expires time.Time) error {
	return s.write(ctx, ApprovalsTopic, func(tx *txn) error {
		tx.notify(ApprovalsTopic)
		if _, err := tx.exec(ctx, `DELETE FROM approvals WHERE expires_at < $1`, time.Now().Add(-time.Hour)); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `INSERT INTO approvals (id, body, expires_at) VALUES ($1, $2, $3)`, id, body, expires)
		return err
	})
}

// AnswerApproval records the answer, and reports whether the question was still open.
func (s *Store) AnswerApproval(ctx context.Context, id string, allow bool) (bool, error) {
	var allowed int64
	if allow {
		allowed = 1
	}
	changed, err := s.changeApproval(ctx, `UPDATE approvals SET allowed = $2 WHERE id = $1 AND allowed IS NULL AND expires_at > $3`, id, allowed, time.Now())
	return changed > 0, err
}

// DeleteApproval withdraws a question.
func (s *Store) DeleteApproval(ctx context.Context, id string) error {
	_, err := s.changeApproval(ctx, `DELETE FROM approvals WHERE id = $1`, id)
	return err
}

func (s *Store) changeApproval(ctx context.Context, query string, args ...any) (int64, error) {
	changed, err := s.exec(ctx, ApprovalsTopic, query, args...)
	if changed > 0 {
		s.Notify(ctx, ApprovalsTopic)
	}
	return changed, err
}

// ApprovalAnswer returns the answer to a question, and whether there is one yet.
func (s *Store) ApprovalAnswer(ctx context.Context, id string) (allow, answered bool, err error) {
	allowed, answered, err := value[int64](ctx, s, `SELECT allowed FROM approvals WHERE id = $1 AND allowed IS NOT NULL`, id)
	return allowed == 1, answered, err
}

// OpenApprovals returns the bodies of the questions that can still be answered, oldest first.
func (s *Store) OpenApprovals(ctx context.Context) ([]string, error) {
	return values[string](ctx, s, `SELECT body FROM approvals WHERE allowed IS NULL AND expires_at > $1 ORDER BY expires_at`, time.Now())
}
