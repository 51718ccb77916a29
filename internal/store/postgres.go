package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

const (
	postgresConnections = 16
	postgresChannel     = "magpie"
	// postgresPatience bounds connecting, and sending a hint.
	postgresPatience = 3 * time.Second
)

type postgres struct{ url secret.String }

func (d postgres) config() (*pgx.ConnConfig, error) {
	cfg, err := pgx.ParseConfig(d.url.Reveal())
	if err != nil {
		return nil, tool.Errorf(tool.Invalid, "storage.url is not a PostgreSQL URL; write a password's special characters as %%XX")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = postgresPatience
	}
	cfg.RuntimeParams["application_name"] = "magpie"
	cfg.RuntimeParams["idle_in_transaction_session_timeout"] = "4s"
	return cfg, nil
}

func (d postgres) open(context.Context) (*pools, error) {
	cfg, err := d.config()
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDB(*cfg)
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	db.SetConnMaxIdleTime(5 * time.Minute)
	return &pools{writer: db, reader: db}, nil
}

func (postgres) rewrite(query string) string { return query }
func (postgres) bindList(list any) any       { return list }

func (postgres) lock(ctx context.Context, tx *txn, area string) error {
	_, err := tx.exec(ctx, `SELECT pg_advisory_xact_lock(hashtext(current_schema()), hashtext($1))`, area)
	return err
}

// now is the server's clock, since replicas' own clocks differ.
func (postgres) now(ctx context.Context, q querier) (int64, error) {
	now, _, err := value[int64](ctx, q, `SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint`)
	return now, err
}

func (postgres) allowIdling(ctx context.Context, tx *txn) error {
	_, err := tx.exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`)
	return err
}

func (postgres) lastID(ctx context.Context, tx *txn, table string) (int64, error) {
	id, _, err := value[int64](ctx, tx, `SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence($1, 'id')::regclass), 0)`, table)
	return id, err
}

func (postgres) setLastID(ctx context.Context, tx *txn, table string, id int64) error {
	_, err := tx.exec(ctx, `SELECT setval(pg_get_serial_sequence($1, 'id'), $2)`, table, id)
	return err
}

func (postgres) announce(ctx context.Context, s *Store, topic string) {
	ctx, cancel := context.WithTimeout(ctx, postgresPatience)
	defer cancel()
	// If this fails the database is away, and listeners look again when they reconnect.
	_, _ = values[any](ctx, s, `SELECT pg_notify($1, $2)`, postgresChannel, topic)
}

func (d postgres) listen(ctx context.Context, ready func(), heard func(string)) error {
	cfg, err := d.config()
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+postgresChannel); err != nil {
		return err
	}
	for ready(); ; {
		note, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		heard(note.Payload)
	}
}

func (postgres) explain(err error) *tool.Error {
	_, away := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection, transaction state, resources and shutdown; then missing rights.
		class := refusal.Code[:2]
		away = away || strings.Contains("08 25 53 57", class) && refusal.Code != "57014" || refusal.Code == "42501"
	}
	if away || network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) {
		return tool.Errorf(tool.Unavailable, "PostgreSQL cannot be used just now (%w); magpie reconnects by itself, so try again shortly", err)
	}
	return nil
}
