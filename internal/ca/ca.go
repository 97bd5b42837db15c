// Package ca makes the certificate authority that inspection needs, and the certificates
// that it signs for inspected hosts.
package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	storedLife    = 5 * 365 * 24 * time.Hour
	ephemeralLife = 365 * 24 * time.Hour // its key is gone when the process ends
	clockSkew     = time.Hour

	// maxConstraints keeps a chain within the 100 KiB that OpenSSL takes.
	maxConstraints = 300
)

// create completes a template, which has any constraints on names, and signs it with a new key.
func create(template *x509.Certificate, life time.Duration) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject.Organization = []string{"fetchgate"}
	// Clients find an issuer by name, and may trust several of these.
	template.Subject.CommonName = "fetchgate inspection CA " + rand.Text()[:8]
	template.NotBefore = time.Now().Add(-clockSkew)
	template.NotAfter = time.Now().Add(life)
	template.IsCA = true
	template.BasicConstraintsValid = true
	template.MaxPathLenZero = true
	template.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: cert}, err
}

// Ephemeral returns a CA that clients believe only about the given host
// patterns. X.509 cannot exclude the subdomains of an exact host. With more names than
// a certificate can hold, they believe it about every name.
// With "*", which report mode also gives, they believe it about every address too.
func Ephemeral(patterns []string) (*tls.Certificate, error) {
	if slices.Contains(patterns, "*") {
		return create(&x509.Certificate{}, ephemeralLife)
	}
	c := &x509.Certificate{PermittedDNSDomainsCritical: true}
	for _, pattern := range patterns {
		if ip := net.ParseIP(pattern); ip != nil {
			if ip.To4() != nil {
				ip = ip.To4()
			}
			c.PermittedIPRanges = append(c.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
		} else {
			c.PermittedDNSDomains = append(c.PermittedDNSDomains, strings.TrimPrefix(pattern, "*."))
		}
	}
	// A kind of name with no constraint would be unlimited.
	if c.PermittedDNSDomains == nil {
		c.PermittedDNSDomains = []string{"invalid"}
	}
	if c.PermittedIPRanges == nil {
		c.ExcludedIPRanges = []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)}}
	}
	if len(c.PermittedDNSDomains) > maxConstraints {
		c.PermittedDNSDomains = nil
	}
	return create(c, ephemeralLife)
}

// CertPEM returns the certificate that clients must trust.
func CertPEM(authority *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate[0]})
}
