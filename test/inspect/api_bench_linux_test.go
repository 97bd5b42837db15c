package inspect

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// BenchmarkLargeCallsAtOnce reports the proxy's peak memory while two roles each send 16
// calls of the largest size.
func BenchmarkLargeCallsAtOnce(b *testing.B) {
	sized := modelCall(maxCallBytes)
	for name, r := range map[string]request{"sized": sized, "chunked": sized.inChunks()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := rig.NewSite(b, answerWithHash)
				p := serve(b, s, allow(s, "api: anthropic")+roles("", ""))
				var calls sync.WaitGroup
				for role := range tokens {
					a := newAgent(b, p.As(role), rig.HTTP2)
					for range 16 {
						calls.Go(func() {
							reply := a.upload(b.Context(), r, strings.NewReader(r.body))
							assert.Equal(b, "status", reply.Code, http.StatusOK)
						})
					}
				}
				calls.Wait()
				p.ReportPeakMemory(b)
			}
		})
	}
}
