package groupchat

import (
	"fmt"
	"maps"
	"time"

	"golang.org/x/time/rate"
)

// Limiter bounds the answers a minute to each member and in each group. One goroutine may use it.
type Limiter struct {
	members, groups buckets
}

// NewLimiter makes a limiter.
func NewLimiter(perMember, perGroup int) *Limiter {
	return &Limiter{buckets{perMinute: perMember}, buckets{perMinute: perGroup}}
}

// Take counts one answer, or says which limit forbids it. A refusal is charged to no one,
// so that one member's flood does not silence the group.
func (l *Limiter) Take(group, member int64) error {
	ofMember, ofGroup := l.members.of(member), l.groups.of(group)
	if ofMember.Tokens() < 1 {
		return fmt.Errorf("over %d answers a minute to this member (qq.member_rate)", l.members.perMinute)
	}
	if !ofGroup.Allow() {
		return fmt.Errorf("over %d answers a minute in this group (qq.group_rate)", l.groups.perMinute)
	}
	ofMember.Allow()
	return nil
}

type buckets struct {
	perMinute int
	byID      map[int64]*rate.Limiter
	swept     time.Time
}

func (b *buckets) of(id int64) *rate.Limiter {
	if b.byID == nil {
		b.byID = map[int64]*rate.Limiter{}
	}
	if time.Since(b.swept) > time.Minute { // a full bucket is the same as none
		maps.DeleteFunc(b.byID, func(_ int64, l *rate.Limiter) bool { return l.Tokens() >= float64(b.perMinute) })
		b.swept = time.Now()
	}
	if b.byID[id] == nil {
		b.byID[id] = rate.NewLimiter(rate.Limit(b.perMinute)/60, b.perMinute)
	}
	return b.byID[id]
}
