package store_test

import (
	"slices"
	"testing"
	"time"

	"magpie/internal/store"
	"magpie/internal/store/storetest"
)

func TestPassesExpireAndAreTakenOnce(t *testing.T) {
	s, ctx := storetest.New(t), t.Context()
	for digest, life := range map[string]time.Duration{"fresh": time.Hour, "old": -time.Hour} {
		if err := s.AddPass(ctx, digest, time.Now().Add(life)); err != nil {
			t.Fatal(err)
		}
		for _, want := range []bool{life > 0, false} {
			has, _ := s.HasPass(ctx, digest)
			if taken, err := s.TakePass(ctx, digest); has != want || taken != want || err != nil {
				t.Errorf("%s: has %v, taken %v, %v; want %v", digest, has, taken, err, want)
			}
		}
	}
}

func TestSearchAuditMissesNothingHoweverOftenItGivesUp(t *testing.T) {
	s, ctx := storetest.New(t), t.Context()
	want := []int64{20_005, 20_004, 20_003, 7, 6, 5, 4, 1} // on both sides of the first stride's end
	calls := make([]store.AuditedCall, want[0])
	for _, id := range want {
		calls[id-1].Tool = "rare"
	}
	if err := s.AddAudit(ctx, calls); err != nil {
		t.Fatal(err)
	}
	for _, patience := range []time.Duration{0, time.Hour} {
		for limit := 1; limit < 10; limit++ {
			var got []int64
			for filter := (store.AuditFilter{Tool: "rare", Limit: limit, Before: -1}); filter.Before != 0; {
				page, next, err := s.SearchAudit(ctx, filter, patience)
				if filter.Before = next; err != nil || len(page) > limit {
					t.Fatalf("%d calls, %v", len(page), err)
				}
				for _, call := range page {
					got = append(got, call.ID)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("in pages of %d within %v: %v", limit, patience, got)
			}
		}
	}
}
