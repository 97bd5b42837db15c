package inspect

import (
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const overLimit = "limit_exceeded"

// wantLater requires a refusal whose Retry-After is within bounds.
func wantLater(t *testing.T, reply rig.Reply, status, least, most int) {
	t.Helper()
	wantRefusal(t, reply, status, overLimit)
	if seconds, err := strconv.Atoi(reply.Header.Get("Retry-After")); err != nil || seconds < least || seconds > most {
		t.Errorf("Retry-After = %q, want %d to %d", reply.Header.Get("Retry-After"), least, most)
	}
}

// awaitPlace opens a tunnel as soon as the limits let it, and keeps it.
func awaitPlace(t *testing.T, p *rig.Proxy) {
	t.Helper()
	var c *rig.Conn
	rig.Eventually(t, "a place to be free", func() bool {
		if c != nil {
			c.Close()
		}
		c = p.Dial(t)
		c.Send(t, connect(p))
		return c.Head(t).StatusCode == 200
	})
	c.TLS(t, p.ClientConfig(t, rig.HTTP1))
}

func TestRateCountsTunnelsAndRequestsOfEachRole(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := rig.NewSite(t, nil)
		policy := allow(s, readOnly) + "limits: {rate: 3/h}\n" + roles("", "limits: {rate: 4/h}")
		p := serve(t, s, policy)
		for role, rate := range map[string]int{"scout": 3, "factory": 4} {
			c := openSession(t, p.As(role), proto)
			for range rate - 1 {
				c.wantPage(t, request{})
			}
			queries := len(s.DNS.Queries())
			wantLater(t, c.ask(t, request{}), 429, 3600-120, 3600)
			wantLater(t, p.Ask(t, connect(p.As(role))), 429, 3600-120, 3600)
			wantLater(t, p.Ask(t, plainGet(p.As(role), "/")), 429, 3600-120, 3600)
			assert.Equal(t, "DNS queries", len(s.DNS.Queries()), queries)
		}
		assert.Equal(t, "requests at the origin", len(s.Origin.Requests()), 5)

		p.Reload(t, policy+"deny: [other.test]\n", rig.Reloaded) // which refills nothing
		wantLater(t, p.Ask(t, connect(p.As("scout"))), 429, 3600-120, 3600)
	})
}

func TestRateRefills(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, opaque)+"limits: {rate: 2/s}\n")
	for _, code := range []int{429, 200} {
		rig.Eventually(t, "a "+strconv.Itoa(code), func() bool { return p.Ask(t, plainGet(p, "/")).Code == code })
	}
}

func TestConnectionsOfEachRole(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly)+"limits: {connections: 2}\n"+roles("", "")).As("scout")
	first, second := openSession(t, p, rig.HTTP1), openSession(t, p, rig.HTTP2)
	wantLater(t, p.Ask(t, connect(p)), 429, 1, 1)
	wantLater(t, p.Ask(t, plainGet(p, "/")), 429, 1, 1)
	first.Close()
	awaitPlace(t, p)
	second.wantPage(t, request{}) // it takes no place of its own, and frees none
	openSession(t, p.As("factory"), rig.HTTP1).wantPage(t, request{})
	wantLater(t, p.Ask(t, connect(p)), 429, 1, 1)
}

func TestOneRoleCannotTakeEveryConnection(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly)+roles("", ""), "--max-connections", "8").As("scout")
	for range 6 {
		openSession(t, p, rig.HTTP1)
	}
	wantLater(t, p.Ask(t, connect(p)), 503, 1, 1)
	for range 2 {
		openSession(t, p.As("factory"), rig.HTTP1).wantPage(t, request{})
	}
	wantLater(t, p.Ask(t, connect(p.As("factory"))), 503, 1, 1)
}

// Each stream to an HTTP/1.1 origin needs a connection of its own.
func TestStreamsCannotTakeEveryConnection(t *testing.T) {
	t.Parallel()
	s := siteSpeaking(t, rig.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	p := serve(t, s, allow(s, readOnly)+roles("", ""), "--max-connections", "4").As("scout")
	client := p.InspectedClient(t, rig.HTTP2)
	var held []io.Closer
	for _, want := range []int{200, 200, 200, 503} {
		resp, err := client.Get(s.URL("/"))
		assert.Must(t, err)
		held = append(held, resp.Body)
		assert.Equal(t, "status", resp.StatusCode, want)
	}
	openSession(t, p.As("factory"), rig.HTTP1)
	for _, body := range held {
		body.Close()
	}
	awaitPlace(t, p)
}
