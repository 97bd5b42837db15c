package ca

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func newMinter(t *testing.T, patterns ...string) *Minter {
	t.Helper()
	authority, err := Ephemeral(patterns)
	assert.Must(t, err)
	m, err := NewMinter(authority)
	assert.Must(t, err)
	return m
}

func mint(t *testing.T, m *Minter, host string) *x509.Certificate {
	t.Helper()
	p, err := policy.Load(policy.Config{Allow: []string{host}})
	assert.Must(t, err)
	target, err := policy.ParseAuthority(host + ":443")
	assert.Must(t, err)
	admitted, err := p.Admit("", target)
	assert.Must(t, err)
	pair, err := m.Leaf(admitted)
	assert.Must(t, err)
	cert, err := x509.ParseCertificate(pair.Certificate[0])
	assert.Must(t, err)
	return cert
}

func TestEphemeralCAForManyHostsFitsAHandshake(t *testing.T) {
	const openSSLLimit = 100 << 10
	for _, count := range []int{maxConstraints, 10_000} {
		patterns := slices.Repeat([]string{strings.Repeat("long-label.", 22) + "example"}, count)
		assert.Equal(t, "the certificate fits", len(newMinter(t, patterns...).issuer.Raw) < openSSLLimit, true)
	}
}

func TestEphemeralCAIsBelievedOnlyAboutItsHosts(t *testing.T) {
	for _, c := range []struct{ patterns, believed, doubted string }{
		{"a.example *.b.example", "a.example x.y.b.example", "c.example xa.example 8.8.8.8 [2606:4700::1]"},
		{"8.8.8.8 2606:4700::1", "8.8.8.8 [2606:4700::1]", "8.8.4.4 a.example"},
		{"* a.example", "c.example 8.8.8.8 [2606:4700::1]", ""},
	} {
		m := newMinter(t, strings.Fields(c.patterns)...)
		roots := x509.NewCertPool()
		roots.AddCert(m.issuer)
		for hosts, want := range map[string]bool{c.believed: true, c.doubted: false} {
			for _, host := range strings.Fields(hosts) {
				if _, err := mint(t, m, host).Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); (err == nil) != want {
					t.Errorf("a CA for %s, about %s: %v", c.patterns, host, err)
				}
			}
		}
	}
}

func TestLeavesAreShortLivedCachedAndRenewed(t *testing.T) {
	m := newMinter(t, "*")
	first := mint(t, m, "a.example")
	if left := time.Until(first.NotAfter); left > 12*time.Hour || first.IsCA {
		t.Errorf("the leaf lives %s, and is a CA: %v", left, first.IsCA)
	}
	if !mint(t, m, "a.example").Equal(first) {
		t.Error("the leaf was not cached")
	}
	m.leaves["a.example"] = leaf{m.leaves["a.example"].cert, time.Now().Add(-time.Second)}
	if mint(t, m, "a.example").Equal(first) {
		t.Error("an old leaf was not renewed")
	}
	for i := range 1100 {
		mint(t, m, fmt.Sprintf("h%d.example", i))
	}
	if len(m.leaves) != 1024 {
		t.Errorf("%d leaves are cached, want 1024", len(m.leaves))
	}
	if _, err := m.Leaf(policy.Admitted{}); err == nil {
		t.Error("a leaf was minted with no admission")
	}
}

func TestInitKeepsWhatExists(t *testing.T) {
	for _, name := range []string{CertFile, KeyFile} {
		dir := t.TempDir()
		assert.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600))
		err := Init(dir)
		files, _ := os.ReadDir(dir)
		if text, _ := os.ReadFile(filepath.Join(dir, name)); err == nil || len(files) != 1 || string(text) != "mine" {
			t.Errorf("beside %s: %v, leaving %v and %.20q", name, err, files, text)
		}
	}
}

func TestLoadReadsFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	assert.Must(t, Init(dir))
	for _, name := range []string{CertFile, KeyFile} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		assert.Must(t, err)
		assert.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("\uFEFF"+strings.ReplaceAll(string(text)+"\n", "\n", "\r\n")), 0o600))
	}
	_, err := Load(dir)
	assert.Must(t, err)

	other := t.TempDir()
	assert.Must(t, Init(other))
	assert.Must(t, os.Rename(filepath.Join(other, KeyFile), filepath.Join(dir, KeyFile)))
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, CertFile)) {
		t.Errorf("with another CA's key: %v", err)
	}
}

func TestUnusableAuthorities(t *testing.T) {
	expired, err := create(&x509.Certificate{}, -time.Minute)
	assert.Must(t, err)
	server := &tls.Certificate{Certificate: [][]byte{mint(t, newMinter(t, "*"), "a.example").Raw}}
	for want, authority := range map[string]*tls.Certificate{"expired": expired, "not a CA": server, "no certificate": {}} {
		if _, err := NewMinter(authority); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
