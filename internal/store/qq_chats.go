package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
)

// QQGroupsTopic is notified when a group is allowed or no longer is.
const QQGroupsTopic = "qq-groups"

const (
	qqStatus         = "qq-status"
	qqArchiveArea    = "qq-archive"
	qqUnansweredArea = "qq-unanswered"
)

// SetQQStatus leaves the link's status for other processes, under the link's lease.
func (s *Store) SetQQStatus(ctx context.Context, link Lease, status string) error {
	return s.write(ctx, qqStatus, func(tx *txn) error {
		if err := tx.holds(ctx, link); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, qqStatus, status)
		return err
	})
}

// QQStatus returns what SetQQStatus left last.
func (s *Store) QQStatus(ctx context.Context) (string, error) {
	status, _, err := s.Setting(ctx, qqStatus)
	return status, err
}

// QQGroup is a group that was allowed by invitation or, with no inviter, by hand.
type QQGroup struct {
	ID, Inviter int64
	Since       time.Time
	// Greeting is the key of a greeting that is still owed.
	Greeting string
}

// QQGroups lists the groups that were allowed.
func (s *Store) QQGroups(ctx context.Context) ([]QQGroup, error) {
	return list(ctx, s, func(g *QQGroup) []any { return []any{&g.ID, &g.Inviter, millis{&g.Since}, &g.Greeting} },
		`SELECT group_id, inviter, since, greeting FROM qq_groups ORDER BY group_id`)
}

// AllowQQGroup allows a group, unless it is allowed already.
func (s *Store) AllowQQGroup(ctx context.Context, g QQGroup) error {
	return s.changeQQGroups(ctx, `INSERT INTO qq_groups (group_id, inviter, since, greeting) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		g.ID, g.Inviter, time.Now(), g.Greeting)
}

// GreetedQQGroup notes that a group is owed no greeting.
func (s *Store) GreetedQQGroup(ctx context.Context, id int64) error {
	return s.changeQQGroups(ctx, `UPDATE qq_groups SET greeting = '' WHERE group_id = $1`, id)
}

// ForgetQQGroup undoes AllowQQGroup.
func (s *Store) ForgetQQGroup(ctx context.Context, id int64) error {
	return s.changeQQGroups(ctx, `DELETE FROM qq_groups WHERE group_id = $1`, id)
}

func (s *Store) changeQQGroups(ctx context.Context, query string, args ...any) error {
	_, err := s.exec(ctx, QQGroupsTopic, query, args...)
	s.Notify(ctx, QQGroupsTopic)
	return err
}

// QQMessage is a message in the archive.
type QQMessage struct {
	ID                int64
	Chat              string
	MessageID, UserID int64
	SentAt            time.Time
	Name, Text        string
	// Own is set for what the bot's account said.
	Own bool
	// Recalled, given to ArchiveQQ, erases the message.
	Recalled bool
}

// QQUnanswered says why messages got no answer. Without a MessageID it stands for all of
// a kind in the chat.
type QQUnanswered struct {
	Chat              string
	UserID, MessageID int64
	Reason, Detail    string
	At                time.Time
	Count             int64
	// Text is the message, while the archive has it.
	Text string
}

// ArchiveQQ records messages, recalls and reasons in one commit.
func (s *Store) ArchiveQQ(ctx context.Context, messages []QQMessage, reasons []QQUnanswered) error {
	return s.write(ctx, qqArchiveArea, func(tx *txn) (err error) {
		now := time.Now()
		for _, m := range messages {
			// The time tells apart messages that share an id. We know that of our own only roughly.
			stamp := m.SentAt
			if m.Own {
				stamp = time.Time{}
			}
			if m.Recalled {
				_, err = tx.exec(ctx, `UPDATE qq_messages SET text = ''
					WHERE id = (SELECT max(+id) FROM qq_messages WHERE chat = $1 AND message_id = $2)`, m.Chat, m.MessageID)
			} else {
				_, err = tx.exec(ctx, `INSERT INTO qq_messages (chat, message_id, stamp, user_id, sent_at, seen_at, name, text)
					VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`, m.Chat, m.MessageID, stamp, m.UserID, m.SentAt, now, m.Name, m.Text)
			}
			if err != nil {
				return err
			}
		}
		for _, u := range reasons {
			if err := tx.noteQQ(ctx, u); err != nil {
				return err
			}
		}
		return nil
	})
}

func (tx *txn) noteQQ(ctx context.Context, u QQUnanswered) error {
	if err := tx.store.dialect.lock(ctx, tx, qqUnansweredArea); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `INSERT INTO qq_unanswered (chat, user_id, message_id, reason, detail, at, count) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (chat, user_id, message_id, reason) DO UPDATE
		SET detail = $5, at = $6, count = CASE WHEN qq_unanswered.message_id = 0 THEN qq_unanswered.count + $7 ELSE 1 END`,
		u.Chat, u.UserID, u.MessageID, u.Reason, u.Detail, u.At, u.Count)
	return err
}

// QQUnanswered lists the newest reasons.
func (s *Store) QQUnanswered(ctx context.Context, limit int) ([]QQUnanswered, error) {
	return list(ctx, s, func(u *QQUnanswered) []any {
		return []any{&u.Chat, &u.UserID, &u.MessageID, &u.Reason, &u.Detail, millis{&u.At}, &u.Count, &u.Text}
	}, `SELECT chat, user_id, message_id, reason, detail, at, count,
		coalesce((SELECT text FROM qq_messages m WHERE m.chat = u.chat AND m.message_id = u.message_id ORDER BY stamp DESC LIMIT 1), '')
		FROM qq_unanswered u ORDER BY at DESC LIMIT $1`, limit)
}

// QQFilter selects messages of the archive. Empty fields select all.
type QQFilter struct {
	// Chats is all chats if it is nil, and none if it is empty.
	Chats []string
	// Words must all occur, in any case.
	Words             []string
	UserID, MessageID int64
	Incoming          bool
	// Since is the start of the time for which messages are kept.
	Since  time.Time
	Before int64
	Limit  int
}

// QQMessages returns the messages that fit the filter, newest first.
func (s *Store) QQMessages(ctx context.Context, f QQFilter) ([]QQMessage, error) {
	id := "id"
	if f.MessageID != 0 {
		id = "+id" // or SQLite would read the whole chat in order, rather than look the message up
	}
	where, args := "text <> '' AND "+id+" < $2 AND seen_at >= $3", []any{f.Limit, cmp.Or(f.Before, 1<<62), f.Since}
	match := func(wanted bool, condition string, arg any) {
		if wanted {
			args = append(args, arg)
			where += " AND " + fmt.Sprintf(condition, len(args))
		}
	}
	if len(f.Chats) == 1 {
		match(true, "chat = $%d", f.Chats[0])
	} else { // as an expression, so that rows are read newest first and not sorted afterwards
		match(f.Chats != nil, "chat || '' = ANY($%d)", f.Chats)
	}
	match(f.UserID != 0, "user_id = $%d", f.UserID)
	match(f.MessageID != 0, "message_id = $%d", f.MessageID)
	match(f.Incoming, "stamp <> $%d", 0)
	like := `text LIKE $%d ESCAPE '\'`
	if s.Shared() {
		like = `text ILIKE $%d`
	}
	for _, word := range f.Words {
		match(true, like, "%"+strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace(word)+"%")
	}
	return list(ctx, s, func(m *QQMessage) []any {
		return []any{&m.ID, &m.Chat, &m.MessageID, &m.UserID, millis{&m.SentAt}, &m.Name, &m.Text, &m.Own}
	}, `SELECT id, chat, message_id, user_id, sent_at, name, text, stamp = 0 FROM qq_messages WHERE `+where+` ORDER BY `+id+` DESC LIMIT $1`, args...)
}

// PruneQQ drops archived messages from before one time, settled inbox and outbox rows from
// before another, and all but the newest reasons.
func (s *Store) PruneQQ(ctx context.Context, archive, settled time.Time, reasons int) error {
	for _, step := range []struct {
		area, query string
		args        []any
	}{
		// In short transactions, so that other writers are not held up.
		{qqArchiveArea, `DELETE FROM qq_messages WHERE id < (SELECT min(id) FROM qq_messages) + 2000 AND seen_at < $1`, []any{archive}},
		{QQInboxTopic, `DELETE FROM qq_inbox WHERE closed_at <> 0 AND received_at < $1`, []any{settled}},
		{QQOutboxTopic, `DELETE FROM qq_outbox WHERE expires_at < $1 OR chat = '' AND expires_at < $2`, []any{settled, time.Now().Add(-time.Hour)}},
		{qqUnansweredArea, `DELETE FROM qq_unanswered WHERE at < $1 OR at < (SELECT at FROM qq_unanswered ORDER BY at DESC LIMIT 1 OFFSET $2)`, []any{settled, reasons}},
	} {
		for dropped := int64(1); dropped > 0; {
			var err error
			if dropped, err = s.exec(ctx, step.area, step.query, step.args...); err != nil {
				return err
			}
		}
	}
	return nil
}
