package ca

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/input"
)

const maxBundleMiB = 16

// Each of these replaces a client's roots, so its file must hold the usual ones too.
var bundleVariables = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"}

var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Alpine, Arch
	"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, RHEL
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",                  // macOS
}

// SystemRoots returns the file of the roots that this machine trusts, or "".
func SystemRoots() string {
	if i := slices.IndexFunc(systemBundles, exists); i >= 0 {
		return cmp.Or(os.Getenv("SSL_CERT_FILE"), systemBundles[i])
	}
	return os.Getenv("SSL_CERT_FILE")
}

// Trust writes files into dir, and returns the variables that make clients
// trust authority along with whatever they trusted before.
func Trust(authority *tls.Certificate, dir string) (map[string]string, error) {
	system := SystemRoots()
	vars := map[string]string{}
	var err error
	extend := func(variable, original string, more []byte) {
		text, readErr := input.ReadFile(original, maxBundleMiB)
		if readErr != nil && exists(original) && !errors.Is(readErr, fs.ErrPermission) { // or a client could not read it either
			err = fmt.Errorf("cannot add this run's CA to %s: %w", variable, readErr)
		}
		vars[variable] = filepath.Join(dir, strings.ToLower(variable))
		err = cmp.Or(err, os.WriteFile(vars[variable], slices.Concat(text, []byte("\n"), more), 0o644))
	}
	for _, variable := range bundleVariables {
		extend(variable, cmp.Or(os.Getenv(variable), system), certPEM(authority))
	}
	extend("NODE_EXTRA_CA_CERTS", os.Getenv("NODE_EXTRA_CA_CERTS"), certPEM(authority))
	home, _ := os.UserHomeDir()
	extend("WGETRC", cmp.Or(os.Getenv("WGETRC"), filepath.Join(home, ".wgetrc")), []byte("ca_certificate = "+vars["SSL_CERT_FILE"]+"\n"))
	return vars, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
