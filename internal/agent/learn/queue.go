package learn

import (
	"context"
	"log/slog"
	"time"
)

// Queue learns in the background, one exchange at a time, so that a correction
// always sees the fact that it corrects.
type Queue struct {
	jobs chan func(context.Context) error
	log  *slog.Logger
}

// NewQueue returns an empty queue, which does nothing until it is run.
func NewQueue(log *slog.Logger) *Queue {
	return &Queue{make(chan func(context.Context) error, 256), log}
}

// Add queues a job without waiting.
func (q *Queue) Add(job func(context.Context) error) {
	select {
	case q.jobs <- job:
	default:
		q.log.Warn("automatic learning cannot keep up, and skips a message")
	}
}

// Run works until ctx ends, and then for up to grace on what is left.
func (q *Queue) Run(ctx context.Context, grace time.Duration) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	for work.Err() == nil && (ctx.Err() == nil || len(q.jobs) > 0) {
		select {
		case job := <-q.jobs:
			if err := job(work); err != nil {
				q.log.Warn("automatic learning failed", "error", err)
			}
		case <-ctx.Done():
		}
	}
}
