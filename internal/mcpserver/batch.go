package mcpserver

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

const maxBatch = 100

// answerBatch serves a JSON-RPC batch, which revision 2025-03-26 allows. It reports
// false if the batch holds nothing to respond to.
func (s *Server) answerBatch(ctx context.Context, batch []jsontext.Value, sess *session, caller tool.Caller, send sender) (mcpwire.Frame, bool) {
	if len(batch) > maxBatch {
		return mcpwire.Message{Error: mcpwire.Errorf(mcpwire.CodeInvalidRequest, "a batch may hold at most %d messages", maxBatch)}.Frame(), true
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
			refusal = mcpwire.Errorf(mcpwire.CodeInvalidRequest, "revision %s has no batches", x.revision())
		default:
			all.Go(func() { responses[i] = s.admit(ctx, x).Frame().Bytes() })
			continue
		}
		responses[i] = mcpwire.Message{ID: m.ID, Error: refusal}.Frame().Bytes()
	}
	all.Wait()
	responses = slices.DeleteFunc(responses, func(response []byte) bool { return response == nil })
	return mcpwire.Frame{[]byte("["), bytes.Join(responses, []byte(",")), []byte("]")}, len(responses) > 0
}
