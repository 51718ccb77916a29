package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

const (
	postgresConnections = 16
	postgresChannel     = "magpie"
	// postgresPatience bounds connecting, unless the URL has a connect_timeout.
	postgresPatience = 3 * time.Second
)

// ErrAway is the cause of a failure that ends when the database server is back.
var ErrAway = errors.New("PostgreSQL cannot be used just now")

type postgres struct {
	url secret.String
	// link outlasts a failure to open, and so does what it knows of the server.
	link func() (*link, error)
}

func newPostgres(url secret.String) postgres {
	d := postgres{url: url}
	d.link = sync.OnceValues(func() (*link, error) {
		cfg, err := d.config()
		if err != nil {
			return nil, err
		}
		return newLink(cfg), nil
	})
	return d
}

func (d postgres) config() (*pgx.ConnConfig, error) {
	cfg, err := pgx.ParseConfig(d.url.Reveal())
	// The rest of a password that has a bare @ would be looked up as a host's name.
	if err != nil || strings.Contains(cfg.Host, "@") {
		return nil, tool.Errorf(tool.Invalid, "the database's URL is not postgres://user:password@host/database; write a password's special characters as %%XX, such as %%40 for @")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = postgresPatience
	}
	// An idle connection whose far end has vanished is found out in seconds, not minutes.
	cfg.DialFunc = (&net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: time.Second, Count: 5}}).DialContext
	cfg.RuntimeParams["application_name"] = cmp.Or(cfg.RuntimeParams["application_name"], "magpie")
	cfg.RuntimeParams["client_encoding"] = "UTF8"
	// A paused replica must let go of its locks before its leases lapse.
	cfg.RuntimeParams["idle_in_transaction_session_timeout"] = "4s"
	// A writer must see what was committed while it waited for its area's lock.
	cfg.RuntimeParams["default_transaction_isolation"] = "read committed"
	cfg.RuntimeParams["jit"] = "off"
	return cfg, nil
}

func (d postgres) open(context.Context) (*pools, error) {
	link, err := d.link()
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(link)
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	db.SetConnMaxIdleTime(5 * time.Minute)
	return &pools{writer: db, reader: db}, nil
}

// rewrite makes text sort and fold as it does on SQLite, whatever the server's locale.
func (postgres) rewrite(query string) string {
	if strings.Contains(query, "CREATE TABLE") {
		return strings.ReplaceAll(query, " TEXT ", ` TEXT COLLATE "C" `)
	}
	return query
}

func (postgres) bindList(list any) any { return list }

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
	// If this fails the database is away, and listeners look again when they reconnect.
	_, _ = values[any](ctx, s, `SELECT pg_notify($1, $2)`, postgresChannel, topic)
}

// commit sends the hints with the transaction, so that they are not lost with this process.
func (d postgres) commit(ctx context.Context, tx *txn) error {
	if len(tx.topics) > 0 {
		if _, err := tx.exec(ctx, `SELECT pg_notify($1, topic) FROM unnest($2::text[]) topic`, postgresChannel, tx.topics); err != nil {
			return err
		}
	}
	err := tx.tx.Commit()
	if err != nil && d.explain(err) != nil {
		return tool.Errorf(tool.Unknown, "%w (%w), and this may or may not have been saved; check before repeating it", ErrAway, gist(err))
	}
	return err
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
		switch code := refusal.Code; code {
		case "28000", "28P01", "3D000", "3F000", "42501":
			return tool.Errorf(tool.Unavailable, "PostgreSQL refuses magpie (%w); check the user, password and database in storage.url, and that the user owns the database", refusal)
		case "42704", "22023":
			if away {
				return tool.Errorf(tool.Unavailable, "PostgreSQL refuses magpie (%w); correct what follows ? in storage.url", refusal)
			}
		default: // connection, transaction state, resources and shutdown, but not a cancelled statement
			away = away || len(code) == 5 && strings.Contains("08 25 53 57", code[:2]) && code != "57014"
		}
	}
	// pgx has no type for a server without TLS.
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || away && strings.HasSuffix(err.Error(), "server refused TLS connection") {
		return tool.Errorf(tool.Unavailable, "no TLS connection to PostgreSQL (%w); check sslmode and sslrootcert in storage.url", gist(err))
	}
	for _, cause := range []error{errSilent, io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, pgconn.ErrConnClosed} {
		away = away || errors.Is(err, cause)
	}
	if away || network {
		return tool.Errorf(tool.Unavailable, "%w (%w); magpie reconnects by itself, so try again shortly", ErrAway, gist(err))
	}
	return nil
}

// gist is the cause of a failure without the list of attempts that led to it.
func gist(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host in storage.url is not found")
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	if attempts, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return attempts.Unwrap()
	}
	return err
}
