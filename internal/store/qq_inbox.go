package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// QQInboxTopic is notified when the inbox gains a message, or one in it changes hands.
const QQInboxTopic = "qq-inbox"

// QQInboxRow is one of the owner's messages.
type QQInboxRow struct {
	ID, Sender, MessageID int64
	SentAt                time.Time
	// Seq is QQ's counter within the chat, or zero.
	Seq        int64
	Name, Text string
	// Attachments is JSON.
	Attachments string
	// Whole says that nothing before this message is missing from the inbox.
	Whole bool
	// Weight is the message's share of a delivery.
	Weight int64
	// Dropped, if set, says why the message is not to be delivered.
	Dropped string

	Deliveries, Fence int64
	Answered          bool
	ClosedAt          time.Time
}

const qqInboxColumns = `id, sender, message_id, sent_at, seq, name, text, whole, dropped, deliveries, fence, answered, closed_at`

func qqInboxBrief(r *QQInboxRow) []any {
	return []any{
		&r.ID, &r.Sender, &r.MessageID, millis{&r.SentAt}, &r.Seq, &r.Name, &r.Text, &r.Whole, &r.Dropped,
		&r.Deliveries, &r.Fence, &r.Answered, millis{&r.ClosedAt},
	}
}

func qqInboxFull(r *QQInboxRow) []any { return append(qqInboxBrief(r), &r.Attachments) }

// QQTaker is the holder of the inbox's lease, asking for a delivery.
type QQTaker struct {
	Lease   Lease
	Senders []int64
	// Budget bounds the weight of a delivery, which holds at least one message.
	Budget int64
}

// AddQQInbox appends the messages that are new, under the link's lease. If a taker is waiting and
// one message is all that it is due, that is taken in the same commit and returned. The caller
// notifies [QQInboxTopic], once it has passed that message on.
func (s *Store) AddQQInbox(ctx context.Context, link Lease, rows []QQInboxRow, taker *QQTaker) (taken []QQInboxRow, err error) {
	err = s.writeHot(ctx, QQInboxTopic, func(ctx context.Context, tx *txn) error {
		if err := tx.holds(ctx, link); err != nil {
			return err
		}
		var holder string
		var turn int64
		if taker != nil && len(rows) == 1 {
			if turn, err = tx.directTurn(ctx, *taker, rows[0]); err != nil {
				return err
			}
		}
		for _, r := range rows {
			now := time.Now()
			if r.Dropped != "" {
				r.ClosedAt = now
			}
			if turn != 0 {
				r.Deliveries, r.Fence, holder = 1, taker.Lease.Fence, taker.Lease.Holder
			}
			id, added, err := value[int64](ctx, tx, `INSERT INTO qq_inbox (sender, message_id, sent_at, seq, received_at, whole, weight,
				closed_at, dropped, name, text, attachments, deliveries, holder, fence, turn)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16) ON CONFLICT DO NOTHING RETURNING id`,
				r.Sender, r.MessageID, r.SentAt, r.Seq, now, r.Whole, r.Weight,
				r.ClosedAt, r.Dropped, r.Name, r.Text, r.Attachments, r.Deliveries, holder, r.Fence, turn)
			if err != nil {
				return err
			}
			if r.ID = id; added && turn != 0 {
				taken = append(taken, r)
			}
		}
		return nil
	})
	return taken, err
}

// directTurn numbers the delivery of a new message to the taker, or is zero if that cannot be the next one.
func (tx *txn) directTurn(ctx context.Context, taker QQTaker, r QQInboxRow) (int64, error) {
	if r.Dropped != "" || !slices.Contains(taker.Senders, r.Sender) {
		return 0, nil
	}
	if err := tx.holds(ctx, taker.Lease); errors.Is(err, ErrLeaseLost) {
		return 0, nil // the taker will find that out by itself
	} else if err != nil {
		return 0, err
	}
	turn, _, err := value[int64](ctx, tx, `SELECT (SELECT coalesce(max(turn), 0) + 1 FROM qq_inbox)
		WHERE NOT EXISTS (SELECT 1 FROM qq_inbox WHERE closed_at = 0 AND fence <> $1 AND +sender = $2)`, taker.Lease.Fence, r.Sender)
	return turn, err
}

// TakeQQInbox hands the taker the oldest messages of one sender that it has not had yet.
func (s *Store) TakeQQInbox(ctx context.Context, taker QQTaker) (taken []QQInboxRow, err error) {
	// Looking first keeps an idle taker out of the writer's way.
	if due, err := dueQQ(ctx, s, taker); len(due) == 0 {
		return nil, err
	}
	err = s.write(ctx, QQInboxTopic, func(tx *txn) error {
		taken, err = tx.takeQQ(ctx, taker)
		return err
	})
	return taken, err
}

// dueQQ lists the next delivery. Here and elsewhere, "+sender" keeps SQLite on the index of open
// messages; by the sender's it would read all that they ever wrote.
func dueQQ(ctx context.Context, q querier, taker QQTaker) ([]int64, error) {
	rows, err := list(ctx, q, func(r *QQInboxRow) []any { return []any{&r.ID, &r.Sender, &r.Weight} },
		`SELECT id, sender, weight FROM qq_inbox WHERE closed_at = 0 AND fence <> $1 AND +sender = ANY($2) ORDER BY id LIMIT 100`,
		taker.Lease.Fence, taker.Senders)
	var due []int64
	for _, r := range rows {
		if r.Sender != rows[0].Sender {
			continue
		}
		if taker.Budget -= r.Weight; taker.Budget < 0 && due != nil {
			break
		}
		due = append(due, r.ID)
	}
	return due, err
}

func (tx *txn) takeQQ(ctx context.Context, taker QQTaker) ([]QQInboxRow, error) {
	if err := tx.holds(ctx, taker.Lease); err != nil {
		return nil, err
	}
	due, err := dueQQ(ctx, tx, taker)
	if len(due) == 0 {
		return nil, err
	}
	rows, err := list(ctx, tx, qqInboxFull, `UPDATE qq_inbox
		SET deliveries = deliveries + 1, holder = $2, fence = $3, confirmed = FALSE, turn = (SELECT max(turn) + 1 FROM qq_inbox)
		WHERE id = ANY($1) RETURNING `+qqInboxColumns+`, attachments`, due, taker.Lease.Holder, taker.Lease.Fence)
	slices.SortFunc(rows, func(a, b QQInboxRow) int { return cmp.Compare(a.ID, b.ID) })
	return rows, err
}

// CloseQQInbox marks messages as handled, under the inbox's lease.
func (s *Store) CloseQQInbox(ctx context.Context, lease Lease, ids []int64) error {
	return s.write(ctx, QQInboxTopic, func(tx *txn) error {
		if err := tx.holds(ctx, lease); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `UPDATE qq_inbox SET closed_at = $2 WHERE id = ANY($1) AND closed_at = 0`, ids, time.Now())
		return err
	})
}

// ReturnQQInbox puts back messages that were taken under the lease, even if they were closed since.
func (s *Store) ReturnQQInbox(ctx context.Context, lease Lease, ids []int64) error {
	return s.changeQQInbox(ctx, `UPDATE qq_inbox SET holder = '', fence = 0, closed_at = 0
		WHERE id = ANY($1) AND fence = $2 AND dropped = ''`, ids, lease.Fence)
}

// ConfirmQQInbox notes that messages taken under the lease have reached its holder.
func (s *Store) ConfirmQQInbox(ctx context.Context, lease Lease, ids []int64) error {
	return s.changeQQInbox(ctx, `UPDATE qq_inbox SET confirmed = TRUE WHERE id = ANY($1) AND fence = $2 AND closed_at = 0`, ids, lease.Fence)
}

// CloseQQDeliveries marks as handled what has reached holder: what is confirmed, and seen.
// Deliveries under a fence below the given one are left open.
func (s *Store) CloseQQDeliveries(ctx context.Context, holder string, fence int64, seen []int64) error {
	_, err := s.exec(ctx, QQInboxTopic, `UPDATE qq_inbox SET closed_at = $4
		WHERE closed_at = 0 AND holder = $1 AND fence >= $2 AND (confirmed OR id = ANY($3))`, holder, fence, seen, time.Now())
	return err
}

// OpenQQDeliveries lists the messages that were taken under the lease and are still open.
func (s *Store) OpenQQDeliveries(ctx context.Context, lease Lease) ([]int64, error) {
	return values[int64](ctx, s, `SELECT id FROM qq_inbox WHERE closed_at = 0 AND fence = $1`, lease.Fence)
}

// DropQQInbox erases the newest message with that id, and closes it for the given reason.
func (s *Store) DropQQInbox(ctx context.Context, sender, messageID int64, reason string) error {
	return s.changeQQInbox(ctx, `UPDATE qq_inbox SET text = '', attachments = '[]', dropped = $3, closed_at = $4
		WHERE id = (SELECT max(id) FROM qq_inbox WHERE sender = $1 AND message_id = $2)`, sender, messageID, reason, time.Now())
}

func (s *Store) changeQQInbox(ctx context.Context, query string, args ...any) error {
	changed, err := s.exec(ctx, QQInboxTopic, query, args...)
	if changed > 0 {
		s.Notify(ctx, QQInboxTopic)
	}
	return err
}

// QQInboxMessage returns a message with its attachments.
func (s *Store) QQInboxMessage(ctx context.Context, id int64) (QQInboxRow, bool, error) {
	return one(ctx, s, qqInboxFull, `SELECT `+qqInboxColumns+`, attachments FROM qq_inbox WHERE id = $1`, id)
}

// FindQQInbox lists the sender's messages to which QQ gave that id.
func (s *Store) FindQQInbox(ctx context.Context, sender, messageID int64) ([]QQInboxRow, error) {
	return list(ctx, s, qqInboxBrief, `SELECT `+qqInboxColumns+` FROM qq_inbox WHERE sender = $1 AND message_id = $2`, sender, messageID)
}

// LastQQDelivery returns the last message that holder was given.
func (s *Store) LastQQDelivery(ctx context.Context, holder string) (QQInboxRow, bool, error) {
	return one(ctx, s, qqInboxBrief, `SELECT `+qqInboxColumns+` FROM qq_inbox WHERE holder = $1 ORDER BY turn DESC, id DESC LIMIT 1`, holder)
}

// QQInbox lists messages without their attachments, newest first, from below an id if it is not zero.
func (s *Store) QQInbox(ctx context.Context, before int64, limit int) ([]QQInboxRow, error) {
	return list(ctx, s, qqInboxBrief, `SELECT `+qqInboxColumns+` FROM qq_inbox WHERE id < $1 ORDER BY id DESC LIMIT $2`, cmp.Or(before, 1<<62), limit)
}

// UnansweredQQInbox is QQInbox for the messages that no reply has followed.
func (s *Store) UnansweredQQInbox(ctx context.Context, limit int) ([]QQInboxRow, error) {
	return list(ctx, s, qqInboxBrief, `SELECT `+qqInboxColumns+` FROM qq_inbox WHERE NOT answered ORDER BY id DESC LIMIT $1`, limit)
}

// CountQQInbox counts the senders' messages that are not handled yet.
func (s *Store) CountQQInbox(ctx context.Context, senders []int64) (int64, error) {
	count, _, err := value[int64](ctx, s, `SELECT count(*) FROM qq_inbox WHERE closed_at = 0 AND +sender = ANY($1)`, senders)
	return count, err
}

// AllowQQSenders makes senders the whole list, and returns since when each has been on it.
func (s *Store) AllowQQSenders(ctx context.Context, senders []int64) (map[int64]time.Time, error) {
	since := map[int64]time.Time{}
	err := s.write(ctx, "qq-senders", func(tx *txn) error {
		if _, err := tx.exec(ctx, `DELETE FROM qq_senders WHERE NOT (user_id = ANY($1))`, senders); err != nil {
			return err
		}
		for _, sender := range senders {
			if _, err := tx.exec(ctx, `INSERT INTO qq_senders (user_id, since) VALUES ($1, $2) ON CONFLICT DO NOTHING`, sender, time.Now()); err != nil {
				return err
			}
			at, _, err := value[int64](ctx, tx, `SELECT since FROM qq_senders WHERE user_id = $1`, sender)
			if err != nil {
				return err
			}
			since[sender] = time.UnixMilli(at)
		}
		return nil
	})
	return since, err
}
