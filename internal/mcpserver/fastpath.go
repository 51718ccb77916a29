package mcpserver

import (
	"crypto/sha256"
	"sync"

	"magpie/internal/mcpwire"
)

// isPlainCall reports whether a request is a tools/call that the SDK would accept, and
// so need not be shown to it. This is the whole of the fast path: both paths end in
// [Server.serve], and anything in doubt takes the slow one, which words the error.
func (s *Server) isPlainCall(x *exchange) bool {
	return x.Method == "tools/call" && x.plain && !s.settings.Load().NoFastPath && x.name != "" && (x.revision == "" || s.vetted.has(x))
}

// vetted remembers the stateless metadata that the SDK has accepted. A client sends the same
// with every request, so only its first call takes the slow path.
type vetted struct {
	mu   sync.RWMutex // guards seen
	seen map[[sha256.Size]byte]bool
}

func metadataKey(x *exchange) [sha256.Size]byte {
	text := make([]byte, 0, 512)
	for name, value := range mcpwire.Members(x.meta) {
		switch string(name) {
		case mcpwire.MetaVersion, mcpwire.MetaCapabilities, mcpwire.MetaClientInfo:
			text = append(append(text, name...), value...)
		}
	}
	return sha256.Sum256(text)
}

func (v *vetted) has(x *exchange) bool {
	key := metadataKey(x)
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.seen[key]
}

func (v *vetted) add(x *exchange) {
	if !x.plain {
		return
	}
	key := metadataKey(x)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.seen == nil || len(v.seen) >= 1024 {
		v.seen = map[[sha256.Size]byte]bool{}
	}
	v.seen[key] = true
}
