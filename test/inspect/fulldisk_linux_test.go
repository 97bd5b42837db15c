package inspect

import (
	"io"
	"net/http"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestOpenStreamOutlivesAFullDisk(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, origin rig.Protocol) {
		release := make(chan struct{})
		s := siteSpeaking(t, origin, feed(release))
		log := filepath.Join(t.TempDir(), "audit.jsonl")
		p := serve(t, s, allow(s, inspected), "--audit-log", log)
		client := p.InspectedClient(t, rig.HTTP2)
		stream, err := client.Get(s.URL("/feed"))
		assert.Must(t, err)
		defer stream.Body.Close()

		p.Limit(t, syscall.RLIMIT_FSIZE, len(rig.ReadFile(t, log)))
		refused, err := client.Get(s.URL("/unlogged"))
		assert.Must(t, err)
		refused.Body.Close()
		assert.Equal(t, "status", refused.StatusCode, http.StatusServiceUnavailable)

		close(release)
		page, err := io.ReadAll(stream.Body)
		assert.Must(t, err)
		assert.Equal(t, "the rest of the stream", string(page), rig.Greeting)
		assert.Equal(t, "at the origin", seen(s), "GET /feed")
	})
}
