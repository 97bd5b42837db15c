package compat

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	scoutToken    = "a-token-for-tests"
	inspectedHost = "docs.test"
)

// A deployment is a folder with the policy and a CA, and the origin that the policy allows.
type deployment struct {
	dir  string
	site *rig.Site
}

// newDeployment has the released build make the CA.
func newDeployment(t *testing.T, released build) deployment {
	t.Helper()
	site := rig.SiteAt(t, 0)
	site.Origin = rig.NewOrigin(t, site.CA.ServerConfig(t, rig.Host, inspectedHost), nil)
	site.Port = site.Origin.Port
	site.DNS.Set(inspectedHost, "127.0.0.1")
	dir := policyDir(t, site.Port)
	run(t, 0, dir, released.fetchgate, "ca", "init", "--ca-dir", "ca")
	return deployment{dir: dir, site: site}
}

func (d deployment) read(t *testing.T, name string) string {
	t.Helper()
	return rig.ReadFile(t, filepath.Join(d.dir, name))
}

// serve starts a build's proxy in the folder.
func (d deployment) serve(t *testing.T, b build, args ...string) *rig.Proxy {
	t.Helper()
	return rig.StartProxy(t, d.serveCmd(b, args...))
}

func (d deployment) serveCmd(b build, args ...string) rig.Cmd {
	always := []string{
		"serve", "--listen", "127.0.0.1:0", "--dns", d.site.DNS.Addr,
		"--policy", "policy.yml", "--ca-dir", "ca",
	}
	return rig.Cmd{
		Path: b.fetchgate,
		Args: append(always, args...),
		Dir:  d.dir,
		Env:  []string{"SCOUT_TOKEN=" + scoutToken, "SSL_CERT_FILE=" + d.site.CA.File},
	}
}

// login returns the header that logs in as the role scout.
func login() string {
	credentials := base64.StdEncoding.EncodeToString([]byte("scout:" + scoutToken))
	return "Proxy-Authorization: Basic " + credentials
}

// connect returns a CONNECT request that logs in.
func connect(authority string) string {
	return strings.TrimSuffix(rig.Connect(authority), "\r\n") + login() + "\r\n\r\n"
}

func (d deployment) tunnel(t *testing.T, p *rig.Proxy, host string) *rig.Conn {
	t.Helper()
	conn := p.Dial(t)
	conn.Send(t, connect(d.site.At(host)))
	conn.WantEstablished(t)
	return conn
}

// askInspected sends one GET in an inspected tunnel, as a client that trusts only the folder's CA.
func (d deployment) askInspected(t *testing.T, p *rig.Proxy, path, headerLines string) rig.Reply {
	t.Helper()
	roots := x509.NewCertPool()
	found := roots.AppendCertsFromPEM([]byte(d.read(t, "ca/ca.pem")))
	assert.Equal(t, "ca.pem has a certificate", found, true)
	config := &tls.Config{RootCAs: roots, ServerName: inspectedHost}
	conn := d.tunnel(t, p, inspectedHost).TLS(t, config)
	defer conn.Close()
	host := "Host: " + d.site.At(inspectedHost) + "\r\n"
	conn.Send(t, "GET "+path+" HTTP/1.1\r\n"+host+headerLines+"\r\n")
	return conn.Reply(t)
}
