package sandbox

import (
	"context"
	"os"
	"time"

	"magpie/internal/tool"
)

// lock makes the writers of a folder take turns. The system releases it when a process dies.
func lock(ctx context.Context, dir *os.Root) (unlock func(), err error) {
	turn := folderLock(dir.Name())
	if _, err := turn.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		if ctx.Err() != nil {
			return nil, tool.Errorf(tool.Timeout, "gave up waiting for another writer (%w); nothing was changed, so try again", err)
		}
		return nil, err
	}
	return func() { _ = turn.Close() }, nil
}

// lockOthers locks those of dirs that the lock on held does not cover already.
func lockOthers(ctx context.Context, held *os.Root, dirs ...*os.Root) (unlock func(), err error) {
	var releases []func()
	unlock = func() {
		for _, release := range releases {
			release()
		}
	}
	covered := identify([]string{folderLock(held.Name()).Path()})
	for _, dir := range dirs {
		info, err := os.Stat(folderLock(dir.Name()).Path())
		if err != nil || covered.has(info) {
			continue
		}
		release, err := lock(ctx, dir)
		if err != nil {
			unlock()
			return nil, err
		}
		covered, releases = append(covered, info), append(releases, release)
	}
	return unlock, nil
}
