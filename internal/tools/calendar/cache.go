package calendar

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"

	"magpie/internal/tools/calendar/ical"
)

const (
	cacheBytes = 32 << 20
	cacheTime  = 5 * time.Minute
)

// cache spares a conversation from parsing the same calendars at every call. It goes by a
// file's bytes, not its time, so it is never stale, and it empties itself when left alone.
type cache struct {
	mu     sync.Mutex // guards the rest
	files  map[fileName]parsed
	size   int
	expiry *time.Timer
}

type parsed struct {
	data []byte
	file *ical.File
}

func (c *cache) get(name fileName) parsed {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files != nil {
		c.expiry.Reset(cacheTime)
	}
	return c.files[name]
}

// yields reports whether r holds exactly want, without making a second copy.
func yields(r io.Reader, want []byte) bool {
	buf := make([]byte, min(len(want)+1, 64<<10))
	for {
		n, err := r.Read(buf)
		var same bool
		if want, same = bytes.CutPrefix(want, buf[:n]); !same || err != nil {
			return same && errors.Is(err, io.EOF) && len(want) == 0
		}
	}
}

func (c *cache) put(name fileName, data []byte, file *ical.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil {
		c.files, c.expiry = map[fileName]parsed{}, time.AfterFunc(cacheTime, c.empty)
	}
	if size := c.size - len(c.files[name].data) + len(data); size <= cacheBytes {
		c.files[name], c.size = parsed{data, file}, size
	}
}

func (c *cache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files, c.size = nil, 0
}
