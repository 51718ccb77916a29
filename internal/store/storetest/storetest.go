// Package storetest gives a test a store of its own: on SQLite, or in a new schema of the
// PostgreSQL database that MAGPIE_TEST_POSTGRES names. One suite thus covers both.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"magpie/internal/secret"
	"magpie/internal/store"
)

// New returns an empty store that is closed when the test ends.
func New(t testing.TB) *store.Store { return Open(t, Options(t)) }

// Open opens the store at opts. Opening it twice stands for two processes.
func Open(t testing.TB, opts store.Options) *store.Store {
	s := store.New(opts)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Options returns the place of an empty store.
func Options(t testing.TB) store.Options {
	t.Helper()
	opts := store.Options{Path: filepath.Join(t.TempDir(), "magpie.db")}
	if server := os.Getenv("MAGPIE_TEST_POSTGRES"); server != "" {
		opts.URL = Schema(t, server)
	}
	return opts
}

// Schema makes an empty schema in the database at server, and returns the URL that uses it.
func Schema(t testing.TB, server string) secret.String {
	t.Helper()
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgx.Connect(context.Background(), server)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	schema := "test_" + strings.ToLower(rand.Text())
	if _, err := conn.Exec(context.Background(), "CREATE SCHEMA "+schema); err != nil {
		t.Fatal(err)
	}
	query := address.Query()
	query.Set("search_path", schema+",public")
	address.RawQuery = query.Encode()
	return secret.String(address.String())
}
