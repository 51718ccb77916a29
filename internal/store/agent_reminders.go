package store

import (
	"context"
	"time"
)

// RemindersTopic is notified when a reminder is added.
const RemindersTopic = "reminders"

// Reminder is a message that is still to be sent to the owner.
type Reminder struct {
	ID, Recipient int64
	Message       string
	Due           time.Time
	// Repeat is its schedule, and is empty for one that is sent once.
	Repeat string
}

const reminderColumns = `id, recipient, message, due_at, repeat`

func reminderFields(r *Reminder) []any {
	return []any{&r.ID, &r.Recipient, &r.Message, millis{&r.Due}, &r.Repeat}
}

// AddReminder returns the id of r, which is that of its twin if there already is one,
// or zero if there are already limit reminders.
func (s *Store) AddReminder(ctx context.Context, r Reminder, limit int) (id int64, err error) {
	err = s.write(ctx, RemindersTopic, func(tx *txn) error {
		args := []any{r.Recipient, r.Message, r.Due, r.Repeat}
		if id, _, err = value[int64](ctx, tx, `SELECT id FROM reminders WHERE recipient = $1 AND message = $2 AND due_at = $3 AND repeat = $4`, args...); id != 0 || err != nil {
			return err
		}
		if count, _, err := value[int](ctx, tx, `SELECT count(*) FROM reminders`); count >= limit || err != nil {
			return err
		}
		tx.notify(RemindersTopic)
		id, _, err = value[int64](ctx, tx, `INSERT INTO reminders (recipient, message, due_at, repeat) VALUES ($1, $2, $3, $4) RETURNING id`, args...)
		return err
	})
	return id, err
}

// Reminders lists reminders, the soonest first.
func (s *Store) Reminders(ctx context.Context, offset, limit int) ([]Reminder, error) {
	return list(ctx, s, reminderFields, `SELECT `+reminderColumns+` FROM reminders ORDER BY due_at, id LIMIT $1 OFFSET $2`, limit, offset)
}

// DeleteReminder removes a reminder and returns it, if there was one.
func (s *Store) DeleteReminder(ctx context.Context, id int64) (r Reminder, found bool, err error) {
	err = s.write(ctx, RemindersTopic, func(tx *txn) error {
		r, found, err = one(ctx, tx, reminderFields, `DELETE FROM reminders WHERE id = $1 RETURNING `+reminderColumns, id)
		return err
	})
	return r, found, err
}

// PostponeReminder moves a reminder on to next, unless it has been moved since it was read.
func (s *Store) PostponeReminder(ctx context.Context, r Reminder, next time.Time) error {
	_, err := s.exec(ctx, RemindersTopic, `UPDATE reminders SET due_at = $3 WHERE id = $1 AND due_at = $2`, r.ID, r.Due, next)
	return err
}
