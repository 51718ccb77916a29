package store_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
)

// An outage is waited out, so a mistake taken for one would hang 'magpie serve'.
func TestMistakesInTheURLAreNoOutage(t *testing.T) {
	mistakes := map[secret.String]string{"postgres://magpie:hunter@2@127.0.0.1:1/magpie": "%40 for @"}
	if os.Getenv("MAGPIE_TEST_POSTGRES") != "" {
		url := storetest.Options(t).URL
		mistakes[url+"&schema=public"] = "correct what follows ?"
		mistakes[url+"&sslmode=verify-full"] = "check sslmode"
	}
	for url, want := range mistakes {
		err := storetest.Open(t, store.Options{URL: url}).Ping(t.Context())
		if err == nil || errors.Is(err, store.ErrAway) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
