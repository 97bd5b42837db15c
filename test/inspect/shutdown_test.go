package inspect

import (
	"io"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestShutdownLetsAnInspectedRequestFinish(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		release := make(chan struct{})
		s := rig.NewSite(t, feed(release))
		p := serve(t, s, allow(s, inspected), "--drain-timeout", "1h")
		idle := openSession(t, p, proto)
		idle.wantPage(t, request{})
		resp, err := p.InspectedClient(t, proto).Get(s.URL("/feed"))
		assert.Must(t, err)
		defer resp.Body.Close()

		p.Signal(t, syscall.SIGTERM)
		idle.Rest(t)
		close(release)
		page, err := io.ReadAll(resp.Body)
		assert.Must(t, err)
		assert.Equal(t, "page", string(page), rig.Greeting)
		assert.Equal(t, "exit status", p.Wait(t).Code, 0)
		assert.Equal(t, "closes", count(p.Records(t), "close"), 4)
	})
}

func TestIdleInspectedTunnelIsCut(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := rig.NewSite(t, nil)
		p := serve(t, s, allow(s, inspected), "--idle-timeout", "2s", "--header-timeout", "1h")
		openSession(t, p, proto).Rest(t)
		p.WantLog(t, "connect allow", "close idle")
	})
}
