package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"magpie/internal/tool"
)

const (
	// suspectAfter is how long an answer may take before the server is asked whether it is there.
	suspectAfter = time.Second
	// silentFor is how long nobody waits for a server that has just let someone wait in vain.
	silentFor = time.Second
)

var errSilent = errors.New("the server does not answer")

// link makes the pool's connections, and ends them if the server falls silent, as one does whose
// machine or network is gone. A time limit on statements could not tell that from a slow one.
type link struct {
	driver.Connector
	unwatched *pgx.ConnConfig
	open      sync.Map // of *watched
	probing   atomic.Bool
	silent    atomic.Bool
}

func newLink(cfg *pgx.ConnConfig) *link {
	l, pooled := &link{unwatched: cfg}, cfg.Copy()
	pooled.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := cfg.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		w := &watched{Conn: conn, link: l}
		l.open.Store(w, nil)
		return w, nil
	}
	l.Connector = stdlib.GetConnector(*pooled, stdlib.OptionAfterConnect(checkEncoding))
	return l
}

func checkEncoding(_ context.Context, conn *pgx.Conn) error {
	if encoding := conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return tool.Errorf(tool.Unavailable, "the PostgreSQL database stores text as %s; create one with ENCODING 'UTF8'", encoding)
	}
	return nil
}

// Connect implements [driver.Connector].
func (l *link) Connect(ctx context.Context) (driver.Conn, error) {
	if l.silent.Load() {
		return nil, errSilent
	}
	conn, err := l.Connector.Connect(ctx)
	if ctx.Err() == nil && timedOut(err) {
		l.rest()
		return nil, errSilent
	}
	return conn, err
}

// rest lets those who queue for a connection fail together, not one time limit after another.
func (l *link) rest() {
	if !l.silent.Swap(true) {
		time.AfterFunc(silentFor, func() { l.silent.Store(false) })
	}
}

func timedOut(err error) bool {
	network, _ := errors.AsType[net.Error](err)
	return pgconn.Timeout(err) || network != nil && network.Timeout()
}

// probe ends all connections unless the server answers a new one. A refusal is an answer.
func (l *link) probe() {
	if l.probing.Swap(true) {
		return
	}
	defer l.probing.Store(false)
	ctx := context.Background()
	conn, err := pgx.ConnectConfig(ctx, l.unwatched)
	if err == nil {
		_ = conn.Close(ctx)
	}
	if _, refused := errors.AsType[*pgconn.PgError](err); err == nil || refused {
		return
	}
	l.rest()
	for conn := range l.open.Range {
		_ = conn.(*watched).Close()
	}
}

// watched is a connection that has the server probed for as long as a read waits.
type watched struct {
	net.Conn
	link *link
}

func (w *watched) Read(p []byte) (int, error) {
	var answered atomic.Bool
	defer answered.Store(true)
	defer time.AfterFunc(suspectAfter, func() {
		for ; !answered.Load(); time.Sleep(suspectAfter) {
			w.link.probe()
		}
	}).Stop()
	return w.Conn.Read(p)
}

func (w *watched) Close() error {
	w.link.open.Delete(w)
	return w.Conn.Close()
}
