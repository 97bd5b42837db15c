// Package ca makes the certificate authority that inspection needs, and the certificates
// that it signs for inspected hosts.
package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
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
)

func create(life time.Duration, constrain func(*x509.Certificate)) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// Clients find an issuer by name, and may trust several of these.
		Subject:               pkix.Name{Organization: []string{"fetchgate"}, CommonName: "fetchgate inspection CA " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().Add(life),
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	constrain(template)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: cert}, err
}

// Ephemeral returns a CA that clients believe only about the given host
// patterns. X.509 cannot exclude the subdomains of an exact host.
func Ephemeral(patterns []string) (*tls.Certificate, error) {
	return create(ephemeralLife, func(c *x509.Certificate) {
		c.PermittedDNSDomainsCritical = true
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
		if slices.Contains(patterns, "*") {
			c.PermittedDNSDomains = nil
		}
	})
}

// CertPEM returns the certificate that clients must trust.
func CertPEM(authority *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate[0]})
}
