package trust

import (
	"crypto/sha1"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

// This file says where clients find their roots when no variable tells them. A confined command
// is shown those places with the CA added.

// systemBundles hold the machine's roots. The other names that a system has for them are links.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",                // Debian, Ubuntu, Alpine, Arch
	"/etc/pki/tls/certs/ca-bundle.crt",                  // Fedora, RHEL
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // a Fedora that lacks the link above
	"/etc/ssl/ca-bundle.pem",                            // SUSE
	"/etc/ssl/cert.pem",                                 // macOS
	"/etc/pki/tls/certs/ca-bundle.trust.crt",            // Fedora and RHEL, with the uses of each root
}

// installedBundles lie in an installation that has an OpenSSL of its own.
var installedBundles = []string{
	"ssl/cacert.pem",               // conda
	"ssl/cert.pem",                 // OpenSSL's default
	"etc/ca-certificates/cert.pem", // Homebrew
}

// RootFolders have a file for each root.
var RootFolders = []string{
	// OpenSSL looks a root up by the hash of its name.
	"/etc/ssl/certs",
	"/etc/pki/tls/certs",               // Fedora, RHEL
	"/var/lib/ca-certificates/openssl", // SUSE
	// GnuTLS and NSS ask p11-kit, which reads every file.
	"/etc/pki/ca-trust/source/anchors",          // Fedora, RHEL
	"/etc/ca-certificates/trust-source/anchors", // Arch
	"/etc/pki/trust/anchors",                    // SUSE
}

// Bundles returns where the system, and the installations on PATH, may have a file of roots.
func (t *Installation) Bundles() []string {
	bundles := slices.Clone(systemBundles)
	for _, folder := range filepath.SplitList(t.getenv("PATH")) {
		if filepath.IsAbs(folder) && filepath.Base(folder) == "bin" {
			for _, name := range installedBundles {
				bundles = append(bundles, filepath.Join(folder, "..", name))
			}
		}
	}
	return slices.DeleteFunc(bundles, func(path string) bool { return !isRegular(path) })
}

// WithCA returns a file with the roots of a bundle and the CA, or "" if the bundle has no roots.
func (t *Installation) WithCA(bundle string) (string, error) {
	if roots, err := t.readRoots(bundle); err == nil && len(roots) == 0 {
		return "", nil
	}
	return t.bundle("the roots of the system or of a program on PATH", bundle)
}

// HashedCA returns a file with only the CA, and its name in one of [RootFolders].
func (t *Installation) HashedCA() (path, name string, err error) {
	path, err = t.bundle("the CA")
	// The CA's name is random, so no other root has its hash and needs the number 0.
	return path, fmt.Sprintf("%08x.0", t.subjectHash()), err
}

// subjectHash is that of "openssl x509 -hash", for a name in ASCII with only single spaces.
func (t *Installation) subjectHash() uint32 {
	var canonical cryptobyte.Builder
	for _, part := range t.authority.Leaf.Subject.Names {
		canonical.AddASN1(tags.SET, func(set *cryptobyte.Builder) {
			set.AddASN1(tags.SEQUENCE, func(pair *cryptobyte.Builder) {
				pair.AddASN1ObjectIdentifier(part.Type)
				pair.MarshalASN1(asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte(strings.ToLower(fmt.Sprint(part.Value)))})
			})
		})
	}
	digest := sha1.Sum(canonical.BytesOrPanic())
	return binary.LittleEndian.Uint32(digest[:])
}
