package inspect

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestCAInit(t *testing.T) {
	t.Parallel()
	dir := rig.NewCADir(t)
	cert, key := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "ca-key.pem")
	pair, err := tls.LoadX509KeyPair(cert, key)
	assert.Must(t, err)
	assert.Equal(t, "is a CA", pair.Leaf.IsCA, true)
	assert.Equal(t, "algorithm", pair.Leaf.PublicKeyAlgorithm, x509.ECDSA)
	info, err := os.Stat(key)
	assert.Must(t, err)
	assert.Equal(t, "the key's mode", info.Mode(), 0o600)

	before := rig.ReadFile(t, cert) + rig.ReadFile(t, key)
	again := rig.Fetchgate(t, "ca", "init", "--ca-dir", dir)
	assert.Equal(t, "exit status", again.Code, 1)
	assert.Contains(t, "error", again.Stderr, dir, "exists")
	assert.Equal(t, "files", rig.ReadFile(t, cert)+rig.ReadFile(t, key), before)

	for _, args := range []string{"ca", "ca init", "ca make", "ca init " + dir} {
		assert.Equal(t, "exit status of "+args, rig.Fetchgate(t, strings.Fields(args)...).Code, 2)
	}
}

func TestServeNeedsACAToInspect(t *testing.T) {
	t.Parallel()
	s := rig.SiteAt(t, 1)
	for _, tt := range []struct {
		policy string
		args   []string
	}{
		{allow(s, readOnly), nil},
		{allow(s, "paths: [/]"), nil},
		{allow(s, "inspect: true"), nil},
		{allow(s, opaque) + roles("", "allow: ["+entry(s, readOnly)+"]"), nil},
		{allow(s, inspected), []string{"--ca-dir", t.TempDir()}},
	} {
		got := rig.Run(t, withTokens(s, tt.policy, tt.args...).ServeCmd(t))
		assert.Equal(t, "exit status", got.Code, 2)
		assert.Contains(t, "error", got.Stderr, "fetchgate ca init --ca-dir")
	}
}

func TestLeafIsShortLivedAndCached(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected))
	leaf := openSession(t, p, rig.HTTP1).state().PeerCertificates[0]
	assert.Equal(t, "names", strings.Join(leaf.DNSNames, " "), rig.Host)
	assert.Equal(t, "is a CA", leaf.IsCA, false)
	assert.Equal(t, "lives under a day", leaf.NotAfter.Sub(leaf.NotBefore) < 24*time.Hour, true)
	assert.Equal(t, "is used again", leaf.Equal(openSession(t, p, rig.HTTP2).state().PeerCertificates[0]), true)
}
