package serve

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	floodSize = 300
	// floodBurst records are logged one by one, and then one a second.
	floodBurst = 100

	// evictionAge is a little more than a tunnel gets for its ClientHello when places are short.
	evictionAge = 600 * time.Millisecond
)

// wantCounted stops the proxy. The flood's records must be few, and add up to floodSize.
func wantCounted(t *testing.T, p *rig.Proxy, outcome string, started time.Time) {
	t.Helper()
	logged := 0
	counted := 0
	for _, r := range p.Stop(t) {
		switch {
		case r.Decision+" "+r.Reason != outcome:
		case r.Event == "counted":
			counted += r.Count
		default:
			logged++
		}
	}
	assert.Equal(t, "logged and counted", logged+counted, floodSize)
	most := floodBurst + 2*int(time.Since(started).Seconds()+1)
	if logged < floodBurst || logged > most {
		t.Errorf("%d were logged, want %d to %d", logged, floodBurst, most)
	}
}

func auditLogOf(t *testing.T, p *rig.Proxy, args ...string) rig.Result {
	t.Helper()
	log := rig.WriteFile(t, "audit.jsonl", p.Stdout())
	return rig.Fetchgate(t, append([]string{"audit", log}, args...)...)
}

func TestFloodOfFailedLogins(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "good\n", "--max-connections", "2")
	started := time.Now()
	for i := range floodSize {
		assert.Equal(t, "status", p.statusOf(t, "scout", fmt.Sprint("guess", i)), 407)
	}
	p.streamAs(t, "scout", "good")
	wantCounted(t, p.Proxy, "deny auth_required", started)
	got := auditLogOf(t, p.Proxy, "--fail-on", "any")
	assert.Contains(t, "summary", got.Stdout, fmt.Sprintf("1 allowed, %d denied", floodSize))
	assert.Contains(t, "error", got.Stderr, fmt.Sprint("--fail-on: ", floodSize))
}

func TestFloodOfAnsweredChallengesIsNoRefusal(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "good\n")
	for range floodSize {
		c := p.Dial(t)
		c.Send(t, rig.Connect(p.Site.Authority()))
		assert.Equal(t, "status", c.Reply(t).Code, 407)
		c.Send(t, p.connectAs("scout", "good"))
		c.WantEstablished(t)
		c.TLS(t, p.Site.CA.ClientConfig(rig.Host)).Close()
	}
	// A report, which comes every ten seconds, may fall between a challenge and its answer.
	const mostUnmatched = 5
	counted := 0
	for _, r := range p.Stop(t) {
		counted += r.Count
	}
	if counted > mostUnmatched {
		t.Errorf("%d answered challenges were counted as refusals", counted)
	}
}

func TestFloodOfFailedLoginsOnOneConnectionEndsIt(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "good\n", "--header-timeout", "1h")
	for _, request := range []string{p.connectAs("scout", "guess"), rig.Get(p.Site.URL("/"))} {
		c := p.Dial(t)
		for range 3 {
			c.Send(t, request)
			assert.Equal(t, "status", c.Reply(t).Code, 407)
		}
		assert.Equal(t, "what follows the third", c.Rest(t), "")
	}
}

// giveUp ends each dribbler, and waits until the proxy has seen that.
func giveUp(t *testing.T, dribblers []*rig.Conn) {
	t.Helper()
	for _, c := range dribblers {
		assert.Must(t, c.CloseWrite())
		c.Rest(t)
	}
}

// dribble opens floodSize connections that send only the start of something.
func dribble(t *testing.T, open func() *rig.Conn, start string) (dribblers []*rig.Conn) {
	t.Helper()
	for range floodSize {
		c := open()
		c.Send(t, start)
		dribblers = append(dribblers, c)
	}
	return dribblers
}

func TestFloodOfDribbledHeads(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "good\n", "--max-connections", "2", "--header-timeout", "1h")
	started := time.Now()
	dial := func() *rig.Conn { return p.Dial(t) }
	dribblers := dribble(t, dial, "CONNECT a.test:443 HTTP/1.1\r\nX: ")
	p.streamAs(t, "scout", "good")
	giveUp(t, dribblers)
	wantCounted(t, p.Proxy, "error client_closed", started)
}

func TestFloodOfDribbledHellos(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "good\n", "--header-timeout", "1h")
	started := time.Now()
	open := func() *rig.Conn { return p.tunnelAs(t, "factory", factoryToken) }
	dribblers := dribble(t, open, rig.ClientHello(t, rig.Host)[:20])
	p.streamAs(t, "scout", "good")
	giveUp(t, dribblers)
	wantCounted(t, p.Proxy, "error client_closed", started)
	got := auditLogOf(t, p.Proxy, "--role", "factory", "--host", rig.Host)
	assert.Contains(t, "summary", got.Stdout, fmt.Sprintf("0 denied, %d errors", floodSize))
}

func TestFloodOfDribbledHellosMakesWay(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "good\n", "--max-connections", "4", "--header-timeout", "1h")
	working := p.streamAs(t, "scout", "good")
	for refused := false; !refused; {
		c := p.Dial(t)
		c.Send(t, p.connectAs("scout", "good"))
		refused = c.Head(t).StatusCode != 200
	}
	p.streamAs(t, "factory", factoryToken)
	time.Sleep(evictionAge)
	p.streamAs(t, "scout", "good")
	rig.WantEcho(t, working)
}

func TestFloodOfDribbledHandshakesWithTheListener(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	limits := strings.Fields("--max-connections 2 --header-timeout 1h")
	p := serveTokens(t, "good\n", append(ca.ListenerFlags(t, "proxy.test"), limits...)...)
	started := time.Now()
	dial := func() *rig.Conn { return p.Dial(t) }
	dribblers := dribble(t, dial, rig.ClientHello(t, "proxy.test")[:20])
	c := p.Dial(t).TLS(t, ca.ClientConfig("proxy.test"))
	c.Send(t, p.connectAs("scout", "good"))
	c.WantEstablished(t)
	rig.WantEcho(t, c.TLS(t, p.Site.CA.ClientConfig(rig.Host)))
	giveUp(t, dribblers)
	wantCounted(t, p.Proxy, "error client_closed", started)
}
