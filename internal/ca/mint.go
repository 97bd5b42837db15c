package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	leafLife  = 12 * time.Hour
	maxLeaves = 1024
)

// A Minter signs and caches the certificates of inspected hosts.
type Minter struct {
	authority *tls.Certificate
	issuer    *x509.Certificate
	key       *ecdsa.PrivateKey // of every leaf; never stored

	mu     sync.Mutex
	leaves map[string]leaf
}

type leaf struct {
	cert  *tls.Certificate
	renew time.Time
}

// NewMinter returns a Minter that signs with authority.
func NewMinter(authority *tls.Certificate) (*Minter, error) {
	issuer, err := checkAuthority(authority)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &Minter{authority: authority, issuer: issuer, key: key, leaves: map[string]leaf{}}, err
}

// checkAuthority returns the certificate of a CA that can sign now.
func checkAuthority(authority *tls.Certificate) (*x509.Certificate, error) {
	if len(authority.Certificate) == 0 {
		return nil, errors.New("the CA has no certificate")
	}
	cert, err := x509.ParseCertificate(authority.Certificate[0])
	switch {
	case err != nil:
		return nil, err
	case !cert.IsCA:
		return nil, hint.New("the certificate is not a CA's", "make one with fetchgate ca init")
	}
	return cert, CheckExpiry(cert, time.Now())
}

// Leaf returns a certificate for a host that the policy has admitted.
func (m *Minter) Leaf(admitted policy.Admitted) (*tls.Certificate, error) {
	host := admitted.Target().Host()
	now := time.Now().Round(0) // Clients go by the wall clock.
	if host == "" {
		return nil, errors.New("no host was admitted")
	}
	if err := CheckExpiry(m.issuer, now); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if l, ok := m.leaves[host]; ok && now.Before(l.renew) {
		return l.cert, nil
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"fetchgate inspection"}},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(leafLife),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if addr := admitted.Target().Addr(); addr.IsValid() {
		template.IPAddresses = []net.IP{addr.AsSlice()}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, m.issuer, m.key.Public(), m.authority.PrivateKey)
	if err != nil {
		return nil, err
	}
	for other := range m.leaves { // in random order
		if len(m.leaves) < maxLeaves {
			break
		}
		delete(m.leaves, other)
	}
	cert := &tls.Certificate{Certificate: append([][]byte{der}, m.authority.Certificate...), PrivateKey: m.key}
	m.leaves[strings.Clone(host)] = leaf{cert, now.Add(leafLife / 2)}
	return cert, nil
}
