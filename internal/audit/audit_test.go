package audit_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"magpie/internal/audit"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
)

func TestEveryRecordIsWrittenByTheEnd(t *testing.T) {
	s := storetest.New(t)
	trail := audit.New(s, slog.New(slog.DiscardHandler), time.Hour)
	ctx, stop := context.WithCancel(t.Context())
	var running, callers sync.WaitGroup
	running.Go(func() { trail.Run(ctx) })
	for range 4 {
		callers.Go(func() {
			for range 500 {
				trail.Add(store.AuditedCall{At: time.Now(), Tool: "get_time", Outcome: store.Succeeded})
			}
		})
	}
	callers.Wait()
	stop()
	running.Wait()
	if calls, err := s.Audit(t.Context(), store.AuditFilter{Limit: 9999}); len(calls) != 2000 {
		t.Errorf("%d calls were written (%v)", len(calls), err)
	}
}
