package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	keyValue       = "sk-Zq81-Real-7fW2x"
	keyPlaceholder = "fetchgate-placeholder-KEY"
	keyOnSite      = "secrets: {KEY: " + rig.Host + "}\n"
)

// serveKey is like serve, with keyValue in the variable KEY, and with metrics.
func serveKey(t *testing.T, s *rig.Site, policy string, env ...string) *rig.Proxy {
	t.Helper()
	o := withTokens(s, policy, rig.WithAdmin)
	o.CADir = rig.NewCADir(t)
	o.Env = slices.Concat(o.Env, []string{"KEY= " + keyValue + "\n"}, env)
	return rig.Serve(t, o)
}

// An agent sends requests through a proxy in one way, and follows no redirect.
type agent struct {
	*rig.Proxy
	way       rig.Protocol
	transport http.RoundTripper
}

func newAgent(t testing.TB, p *rig.Proxy, way rig.Protocol) agent {
	t.Helper()
	return agent{p, way, p.Transport(t, way)}
}

// eachAgent runs test once for each way, in turn, since they share the proxy.
func eachAgent(t *testing.T, p *rig.Proxy, test func(*testing.T, agent)) {
	t.Helper()
	for _, way := range rig.Protocols {
		t.Run(way.Name(), func(t *testing.T) { test(t, newAgent(t, p, way)) })
	}
}

// address adds header lines to a request for target, and aims it in the agent's way.
func (a agent) address(out *http.Request, target string, header []string) {
	for _, line := range header {
		name, value, _ := strings.Cut(line, ": ")
		out.Header.Add(name, value)
	}
	if a.way == rig.WithoutConnect {
		a.Address(out, target)
	}
}

// start returns once the answer's head has come. It writes any 1xx heads to early.
func (a agent) start(t *testing.T, r request, early io.Writer) *http.Response {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			return http.Header(header).Write(early)
		},
	})
	target := a.Site.URL(cmp.Or(r.path, "/"))
	out, err := http.NewRequestWithContext(ctx, r.method, target, strings.NewReader(r.body))
	assert.Must(t, err)
	out.Host = cmp.Or(r.host, out.Host)
	a.address(out, target, r.header)
	resp, err := a.transport.RoundTrip(out)
	assert.Must(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	assert.Equal(t, "the proxy spoke HTTP/2", resp.ProtoMajor == 2, a.way == rig.HTTP2)
	return resp
}

// A received holds all that a client learns from one answer.
type received struct {
	*http.Response
	early, body string
	broken      bool
}

func (r received) String() string {
	return fmt.Sprintln(r.early, r.Status, r.Header, r.body, r.Trailer)
}

func (a agent) fetch(t *testing.T, r request) received {
	t.Helper()
	var early strings.Builder
	resp := a.start(t, r, &early)
	body, err := io.ReadAll(resp.Body)
	return received{resp, early.String(), string(body), err != nil}
}

// arrives requires r to pass, and returns it as the origin got it.
func (a agent) arrives(t *testing.T, r request) *http.Request {
	t.Helper()
	if got := a.fetch(t, r); got.StatusCode != http.StatusOK {
		t.Fatalf("%+v got %s", r, got)
	}
	all := a.Site.Origin.Requests()
	return all[len(all)-1]
}

// wantStopped requires r to be refused before anything reaches the origin.
func (a agent) wantStopped(t *testing.T, r request, reason string) {
	t.Helper()
	before := seen(a.Site)
	got := a.fetch(t, r)
	what := fmt.Sprintf("%+v", r)
	assert.Equal(t, "status of "+what, got.StatusCode, http.StatusForbidden)
	assert.Contains(t, what, got.Header.Get("Proxy-Status"), `details="`+reason+`"`)
	assert.Equal(t, "X-Proxy-Error", got.Header.Get("X-Proxy-Error"), "")
	assert.Equal(t, "at the origin after "+what, seen(a.Site), before)
	assert.Lacks(t, "refusal", got.String(), keyValue)
}

func sending(header ...string) request { return request{header: header} }

// withKey returns a request for path that logs in with the placeholder.
func withKey(path string) request {
	return request{path: path, header: []string{"Authorization: Bearer " + keyPlaceholder}}
}

// stopAndSearch stops the proxy, and requires that it wrote none of values, in any letter case.
func stopAndSearch(t *testing.T, p *rig.Proxy, values ...string) {
	t.Helper()
	_, metrics := p.Admin(t, "/metrics")
	assert.Contains(t, "metrics", metrics, "fetchgate_")
	p.Stop(t)
	output := strings.ToLower(metrics + p.Stdout() + p.Stderr())
	for _, value := range values {
		assert.Lacks(t, "the proxy's output", output, strings.ToLower(value))
	}
}

// loggedSecrets returns the field secret of each decision on a request, like "allow:KEY allow:".
func loggedSecrets(t *testing.T, p *rig.Proxy) string {
	t.Helper()
	var all []string
	for _, r := range p.Records(t) {
		if r.Event == "request" {
			all = append(all, cmp.Or(r.Reason, r.Decision)+":"+r.Secret)
		}
	}
	return strings.Join(all, " ")
}
