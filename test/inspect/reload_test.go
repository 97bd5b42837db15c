package inspect

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// feed answers /feed with a stream that goes on until release is closed.
func feed(release <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/feed" {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		_, _ = io.WriteString(w, rig.Greeting)
	}
}

func TestReloadChangesTheRulesOfAnOpenTunnel(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := rig.NewSite(t, nil)
		p := serve(t, s, allow(s, "methods: [GET, POST]"))
		c := openSession(t, p, proto)
		c.wantPage(t, request{method: "POST"})
		p.Await(t, "close") // or the reload would cut it
		p.Reload(t, allow(s, "methods: [GET, PUT], paths: [/]"), rig.Reloaded)
		wantRefusal(t, c.ask(t, request{method: "POST"}), 403, badMethod)
		wantRefusal(t, c.ask(t, request{path: "/a"}), 403, badPath)
		c.wantPage(t, request{method: "PUT"})
		assert.Equal(t, "at the origin", seen(s), "POST /, PUT /")

		p.Reload(t, "version: 1\n", rig.Reloaded)
		c.Rest(t)
		log := p.Stop(t)
		assert.Equal(t, "the tunnel is revoked", slices.ContainsFunc(log, func(r rig.Record) bool { return r.ID == log[0].ID && r.Reason == "revoked" }), true)
	})
}

func TestReloadCutsOnlyTheRequestsThatItRefuses(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		release := make(chan struct{})
		s := rig.NewSite(t, feed(release))
		p := serve(t, s, allow(s, inspected))
		client := p.InspectedClient(t, proto)
		kept, err := client.Get(s.URL("/feed"))
		assert.Must(t, err)
		defer kept.Body.Close()
		cut, err := client.Post(s.URL("/feed"), "", nil)
		assert.Must(t, err)
		defer cut.Body.Close()

		p.Reload(t, allow(s, readOnly), rig.Reloaded)
		_, err = io.ReadAll(cut.Body)
		assert.Equal(t, "the cut answer looks whole", err == nil, false)
		close(release)
		page, err := io.ReadAll(kept.Body)
		assert.Must(t, err)
		assert.Equal(t, "page", string(page), rig.Greeting)
		var revoked []string
		for _, r := range p.Stop(t) {
			if r.Reason == "revoked" {
				revoked = append(revoked, cmp.Or(r.Method, "tunnel"))
			}
		}
		slices.Sort(revoked)
		assert.Equal(t, "revoked", strings.Join(revoked, " "), map[rig.Protocol]string{rig.HTTP1: "POST tunnel", rig.HTTP2: "POST"}[proto])
	})
}

func TestReloadCutsWhatItCanNoLongerJudge(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	open, withRoles := allow(s, opaque), allow(s, opaque)+roles("", "")
	for name, tt := range map[string]struct{ role, before, after string }{
		"the host is now read-only": {"", open, allow(s, readOnly)},
		"there are now roles":       {"", open, withRoles},
		"the role is gone":          {"scout", withRoles, strings.Replace(withRoles, "scout:", "other:", 1)},
		"the token has changed":     {"scout", withRoles, strings.NewReplacer("SCOUT_", "FACTORY_", "FACTORY_", "SCOUT_").Replace(withRoles)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := serve(t, s, tt.before).As(tt.role)
			c := tunnel(t, p).TLS(t, s.CA.ClientConfig(rig.Host))
			p.Reload(t, tt.after, rig.Reloaded)
			c.Rest(t)
			p.WantLog(t, "connect allow", "close revoked")
		})
	}
}

func TestReloadKeepsWhatItStillAllows(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly)+roles("", "")).As("scout")
	c := openSession(t, p, rig.HTTP1)
	p.Reload(t, allow(s, opaque)+roles("limits: {rate: 1/h}", ""), rig.Reloaded)
	c.wantPage(t, request{method: "POST"})
	wantLater(t, c.ask(t, request{}), 429, 1, 3600)
}

func TestReloadFailsWithoutACA(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t)
	p.Reload(t, allow(s, readOnly), rig.ReloadFailed)
	assert.Contains(t, "error", p.Stderr(), "--ca-dir")
	post := strings.Replace(plainGet(p, "/"), "GET", "POST", 1)
	assert.Equal(t, "page", p.Ask(t, post).Body, rig.Greeting)
}
