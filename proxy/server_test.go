package proxy

import (
	"net"
	"testing"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A testServer is a Server in this process, in front of a site.
type testServer struct {
	*rig.Proxy
	server *Server
	log    string
}

// startServer gives cfg a resolver and a log, and serves on front. The Server trusts the
// site's CA, and has a CA of its own. Filters, if there are any, replace the usual ones.
func startServer(
	t *testing.T, site *rig.Site, front net.Listener, cfg Config, filters ...forward.Filter,
) testServer {
	t.Helper()
	authority, err := ca.Ephemeral(site.Hosts)
	assert.Must(t, err)
	log := rig.NewLog(t)
	cfg.CA = authority
	cfg.Audit = log
	cfg.Resolver = site.Resolver(t)
	server, err := New(cfg)
	assert.Must(t, err)
	server.dialer.Roots = rig.Roots(t, site.CA.File)
	if len(filters) > 0 {
		server.filters = filters
	}

	p := rig.ServeInProcess(t, server, front)
	p.Site = site
	p.CAFile = rig.WriteFile(t, "ca.pem", rig.PEM("CERTIFICATE", authority.Leaf.Raw))
	// Some tests relay without a connection, and need what Serve sets up.
	rig.Eventually(t, "the server to listen", func() bool { return server.listener.Load() != nil })
	return testServer{Proxy: p, server: server, log: log.Name()}
}
