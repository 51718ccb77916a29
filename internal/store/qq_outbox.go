package store

import (
	"cmp"
	"context"
	"time"
)

// QQOutboxTopic is notified when an action is queued or ends.
const QQOutboxTopic = "qq-outbox"

// The states of an action in the outbox. One that has left QQQueued goes back only
// when it is known not to have been sent.
const (
	QQQueued  = "queued"
	QQSending = "sending"
	QQSent    = "sent"
	QQFailed  = "failed"
	QQUnknown = "unknown"
)

// QQLetter is actions that belong together, such as the parts of one reply.
type QQLetter struct {
	// Key names the letter. A second one with the same key is ignored.
	Key string
	// Chat is empty for an action that says nothing in a chat, and so waits for no other.
	Chat     string
	Requests []string
	Expires  time.Time
	// AboutUser and AboutID name the message that is answered, if any.
	AboutUser, AboutID int64
	// Answers is the sender whose delivered messages this letter answers, if any.
	Answers int64
}

// QQAction is one part of a letter.
type QQAction struct {
	ID      int64
	Letter  string
	Chat    string
	Request string
	State   string
	// Result is the action's data once it is sent, and otherwise what went wrong.
	Result    string
	MessageID int64
}

// PostQQ queues a letter.
func (s *Store) PostQQ(ctx context.Context, l QQLetter) error {
	lane := cmp.Or(l.Chat, l.Key)
	return s.write(ctx, QQOutboxTopic, func(tx *txn) error {
		if _, known, err := value[int64](ctx, tx, `SELECT id FROM qq_outbox WHERE letter = $1 AND part = 0`, l.Key); known || err != nil {
			return err
		}
		if err := tx.fenced(ctx); err != nil {
			return err
		}
		tx.notify(QQOutboxTopic)
		for part, request := range l.Requests {
			if _, err := tx.exec(ctx, `INSERT INTO qq_outbox (letter, part, lane, chat, about_user, about_id, expires_at, request)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`, l.Key, part, lane, l.Chat, l.AboutUser, l.AboutID, l.Expires, request); err != nil {
				return err
			}
		}
		if l.Answers == 0 {
			return nil
		}
		if err := s.dialect.lock(ctx, tx, QQInboxTopic); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `UPDATE qq_inbox SET answered = TRUE WHERE NOT answered AND +sender = $1 AND fence <> 0 AND dropped = ''`, l.Answers)
		return err
	})
}

// QQLetterParts returns the parts of a letter in order, without their requests.
func (s *Store) QQLetterParts(ctx context.Context, key string) ([]QQAction, error) {
	return list(ctx, s, func(a *QQAction) []any { return []any{&a.ID, &a.State, &a.Result, &a.MessageID} },
		`SELECT id, state, result, message_id FROM qq_outbox WHERE letter = $1 ORDER BY part`, key)
}

// QQLanes lists the lanes in which actions are queued, the longest waiting first.
func (s *Store) QQLanes(ctx context.Context) ([]string, error) {
	return values[string](ctx, s, `SELECT lane FROM qq_outbox WHERE state = 'queued' GROUP BY lane ORDER BY min(id)`)
}

// CountQQOutbox counts the queued actions.
func (s *Store) CountQQOutbox(ctx context.Context) (int64, error) {
	count, _, err := value[int64](ctx, s, `SELECT count(*) FROM qq_outbox WHERE state = 'queued'`)
	return count, err
}

// BeginQQ marks the next action of a lane as being sent, under the link's lease.
func (s *Store) BeginQQ(ctx context.Context, link Lease, lane string) (action QQAction, found bool, err error) {
	err = s.write(ctx, QQOutboxTopic, func(tx *txn) error {
		if err := tx.holds(ctx, link); err != nil {
			return err
		}
		action, found, err = one(ctx, tx, func(a *QQAction) []any { return []any{&a.ID, &a.Letter, &a.Chat, &a.Request} },
			`UPDATE qq_outbox SET state = 'sending'
			WHERE id = (SELECT min(id) FROM qq_outbox WHERE state = 'queued' AND lane = $1 AND expires_at > $2)
			RETURNING id, letter, chat, request`, lane, time.Now())
		return err
	})
	return action, found && err == nil, err
}

// RequeueQQ undoes BeginQQ for an action that was never sent.
func (s *Store) RequeueQQ(ctx context.Context, id int64) error {
	_, err := s.exec(ctx, QQOutboxTopic, `UPDATE qq_outbox SET state = 'queued' WHERE id = $1 AND state = 'sending'`, id)
	return err
}

// FinishQQ records how an action ended. A failure ends the rest of its letter too.
func (s *Store) FinishQQ(ctx context.Context, a QQAction) error {
	return s.write(ctx, QQOutboxTopic, func(tx *txn) error {
		if a.State == QQFailed {
			return tx.endQQ(ctx, a.State, a.Result, `letter = $3 AND (id = $4 OR state = 'queued')`, a.Letter, a.ID)
		}
		if a.MessageID != 0 {
			if _, err := tx.exec(ctx, `UPDATE qq_outbox SET message_id = $2 WHERE id = $1`, a.ID, a.MessageID); err != nil {
				return err
			}
		}
		return tx.endQQ(ctx, a.State, a.Result, `id = $3`, a.ID)
	})
}

// AbandonQQ marks as unknown what an earlier holder of the link was sending.
func (s *Store) AbandonQQ(ctx context.Context, link Lease, why string) error {
	return s.write(ctx, QQOutboxTopic, func(tx *txn) error {
		if err := tx.holds(ctx, link); err != nil {
			return err
		}
		return tx.endQQ(ctx, QQUnknown, why, `state = 'sending'`)
	})
}

// WithdrawQQ fails the parts of a letter that are still queued.
func (s *Store) WithdrawQQ(ctx context.Context, key, why string) error {
	return s.write(ctx, QQOutboxTopic, func(tx *txn) error {
		return tx.endQQ(ctx, QQFailed, why, `state = 'queued' AND letter = $3`, key)
	})
}

// ExpireQQ fails the queued actions whose time is up.
func (s *Store) ExpireQQ(ctx context.Context, why string) error {
	return s.write(ctx, QQOutboxTopic, func(tx *txn) error {
		return tx.endQQ(ctx, QQFailed, why, `state = 'queued' AND expires_at <= $3`, time.Now())
	})
}

// endQQ ends the actions that fit a condition, whose arguments start at $3. What did not
// surely reach its chat is noted for the owner.
func (tx *txn) endQQ(ctx context.Context, state, result, condition string, args ...any) error {
	ended, err := list(ctx, tx, func(u *QQUnanswered) []any { return []any{&u.Chat, &u.UserID, &u.MessageID} },
		`UPDATE qq_outbox SET state = $1, result = $2, request = '' WHERE `+condition+` RETURNING chat, about_user, about_id`,
		append([]any{state, result}, args...)...)
	if len(ended) > 0 {
		tx.notify(QQOutboxTopic)
	}
	for _, u := range ended {
		if u.Reason, u.Detail, u.At, u.Count = "send_"+state, result, time.Now(), 1; err == nil && state != QQSent && u.Chat != "" {
			err = tx.noteQQ(ctx, u)
		}
	}
	return err
}

// QQSentTo returns the chat to which magpie sent the message with that id.
func (s *Store) QQSentTo(ctx context.Context, messageID int64) (chat string, found bool, err error) {
	return value[string](ctx, s, `SELECT chat FROM qq_outbox WHERE message_id = $1 AND message_id <> 0 ORDER BY id DESC LIMIT 1`, messageID)
}

// ForgetQQLetter deletes a letter whose key need not be remembered.
func (s *Store) ForgetQQLetter(ctx context.Context, key string) error {
	_, err := s.exec(ctx, QQOutboxTopic, `DELETE FROM qq_outbox WHERE letter = $1`, key)
	return err
}
