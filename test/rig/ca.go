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
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw})
	return &CA{File: WriteFile(t, "ca.pem", string(text)), root: root}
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
