package mcpserver

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"slices"
	"sync"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

const maxBatch = 100

// startBatch starts on a JSON-RPC batch, which revision 2025-03-26 allows. The function that
// it returns waits for the responses, and reports false if there are none.
func (s *Server) startBatch(ctx context.Context, batch []jsontext.Value, sess *session, caller tool.Caller, send sender) func() (mcpwire.Frame, bool) {
	if len(batch) > maxBatch {
		refusal := mcpwire.Errorf(mcpwire.CodeInvalidRequest, "a batch may hold at most %d messages", maxBatch)
		return func() (mcpwire.Frame, bool) { return mcpwire.Message{Error: refusal}.Frame(), true }
	}
	responses := make([][]byte, len(batch))
	var all sync.WaitGroup
	for i, frame := range batch {
		m, refusal := mcpwire.Parse(frame)
		switch x := newExchange(m, sess, caller, send); {
		case refusal != nil:
		case !m.IsRequest():
			sess.hear(m)
			continue
		case x.stateless():
			refusal = mcpwire.Errorf(mcpwire.CodeInvalidRequest, "revision %s has no batches", x.revision)
		default:
			ctx, request, busy := sess.begin(ctx, m.ID)
			if refusal = busy; refusal == nil {
				all.Go(func() {
					defer sess.end(request)
					responses[i] = s.answer(ctx, x).Frame().Bytes()
				})
				continue
			}
		}
		responses[i] = mcpwire.Message{ID: m.ID, Error: refusal}.Frame().Bytes()
	}
	return func() (mcpwire.Frame, bool) {
		all.Wait()
		responses = slices.DeleteFunc(responses, func(response []byte) bool { return response == nil })
		return mcpwire.Frame{[]byte("["), bytes.Join(responses, []byte(",")), []byte("]")}, len(responses) > 0
	}
}
