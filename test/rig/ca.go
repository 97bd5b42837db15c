package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A CA signs certificates that pass even Python's strict checks.
type CA struct {
	File string // its certificate, as PEM

	root tls.Certificate
}

// NewCA makes a CA with a new key.
func NewCA(t testing.TB) *CA {
	t.Helper()
	root := sign(t, nil, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "fetchgate test CA"},
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true,
	})
	return &CA{File: WriteFile(t, "ca.pem", PEM("CERTIFICATE", root.Leaf.Raw)), root: root}
}

// ServerConfig returns a server's settings, with a new certificate for names.
func (ca *CA) ServerConfig(t testing.TB, names ...string) *tls.Config {
	t.Helper()
	return &tls.Config{Certificates: []tls.Certificate{sign(t, &ca.root, &x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		DNSNames:    names,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})}}
}

// ClientConfig returns the settings of a client that trusts only this CA.
func (ca *CA) ClientConfig(serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca.root.Leaf)
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

// KeyPair returns a new certificate for name and its key, as PEM.
func (ca *CA) KeyPair(t testing.TB, name string) (cert, key string) {
	t.Helper()
	pair := ca.ServerConfig(t, name).Certificates[0]
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	assert.Must(t, err)
	return PEM("CERTIFICATE", pair.Certificate[0]), PEM("PRIVATE KEY", der)
}

// ListenerFlags returns --tls-cert FILE --tls-key FILE, for a proxy that is called name.
func (ca *CA) ListenerFlags(t testing.TB, name string) []string {
	t.Helper()
	cert, key := ca.KeyPair(t, name)
	return []string{"--tls-cert", WriteFile(t, "cert.pem", cert), "--tls-key", WriteFile(t, "key.pem", key)}
}

// PEM encodes a certificate or a key.
func PEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// sign completes the template. With no issuer it signs itself.
func sign(t testing.TB, issuer *tls.Certificate, template *x509.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	assert.Must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	template.BasicConstraintsValid = true
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	assert.Must(t, err)
	leaf, err := x509.ParseCertificate(der)
	assert.Must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}
