// Package trust makes the files and variables with which a command's programs trust the
// CA of its run. Start at [Install]. Each client's settings are in clients.go, and Java's in java.go.
// Chromium reads only a file in the home folder, which [NSSStore] makes. For a confined client
// that has lost its variables there are the machine's own stores (stores.go), and launcher.go.
package trust

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const maxBundleMiB = 16

// systemRoots returns the file of the roots that this machine trusts, or "".
func systemRoots(env map[string]string) string {
	if i := slices.IndexFunc(systemBundles, file.Exists); i >= 0 {
		return cmp.Or(env["SSL_CERT_FILE"], systemBundles[i])
	}
	return env["SSL_CERT_FILE"]
}

// Options describe the command that is to trust a CA.
type Options struct {
	// Dir is an absolute path, and gets the files.
	Dir string
	// Env is the command's environment so far.
	Env map[string]string
	// Confined keeps the user's settings, which can hold passwords, out of Dir.
	Confined bool
	// Say is told of a client that cannot be made to trust the CA.
	Say safetext.Printer
}

// An Installation is the files and variables of one command.
type Installation struct {
	// Vars make clients trust the CA along with whatever they trusted before.
	Vars map[string]string
	// JavaStores has the copy with the CA added, by the path of the store that Java came with.
	JavaStores map[string]string

	options   Options
	authority *tls.Certificate
	system    string
	// Most clients share their roots, so each file is read once and written once.
	roots   map[string][]byte
	bundles map[string]string
}

// Install writes the files that make clients trust authority.
func Install(authority *tls.Certificate, options Options) (*Installation, error) {
	t := &Installation{
		Vars:       map[string]string{},
		JavaStores: map[string]string{},
		options:    options,
		authority:  authority,
		system:     systemRoots(options.Env),
		roots:      map[string][]byte{},
		bundles:    map[string]string{},
	}
	steps := []func() error{
		t.addVariables, t.addPip, t.addNpm, t.addConda, t.addApt, t.addWget, t.addCurl, t.addJava,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Installation) getenv(name string) string { return t.options.Env[name] }

// bundle returns a file with the certificates of sources, and then the CA's.
// client is for messages.
func (t *Installation) bundle(client string, sources ...string) (string, error) {
	sources = slices.Compact(slices.DeleteFunc(sources, func(s string) bool { return s == "" }))
	key := strings.Join(sources, "\x00")
	if path, written := t.bundles[key]; written {
		return path, nil
	}
	var parts [][]byte
	for _, source := range sources {
		roots, err := t.readRoots(source)
		if err != nil {
			return "", fmt.Errorf("cannot add this run's CA to %s: %w", t.blame(client, source), err)
		}
		parts = append(parts, roots)
	}
	parts = append(parts, ca.CertPEM(t.authority))
	path := filepath.Join(t.options.Dir, fmt.Sprintf("roots-%d.pem", len(t.bundles)+1))
	t.bundles[key] = path
	return path, os.WriteFile(path, slices.Concat(parts...), 0o644)
}

// blame returns the setting to mend for a bad source. A client may have taken it from
// a variable that is not its own.
func (t *Installation) blame(client, source string) string {
	shared := []string{client, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"}
	for _, variable := range shared {
		if t.getenv(variable) == source {
			return variable
		}
	}
	return client
}

// readRoots returns only the certificates of source, which is a file's name or PEM text.
// A project's settings can name any file, and the command is shown the copy.
func (t *Installation) readRoots(source string) ([]byte, error) {
	if roots, read := t.roots[source]; read {
		return roots, nil
	}
	text := []byte(source)
	if !isPEM(source) {
		var err error
		text, err = readIfAllowed(source)
		if err != nil {
			return nil, err
		}
	}
	t.roots[source] = onlyCertificates(file.DecodeBytes(text))
	return t.roots[source], nil
}

const pemStart = "-----BEGIN "

func isPEM(text string) bool { return strings.Contains(text, pemStart) }

// onlyCertificates copies blocks as they are, since decoding them would slow each start.
func onlyCertificates(text []byte) []byte {
	kept := make([]byte, 0, len(text))
	for block := range bytes.SplitSeq(text, []byte(pemStart)) {
		for _, label := range []string{"CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CERTIFICATE"} {
			if !bytes.HasPrefix(block, []byte(label+"-----")) {
				continue
			}
			end := "-----END " + label + "-----"
			if body, _, complete := bytes.Cut(block, []byte(end)); complete {
				kept = append(kept, pemStart...)
				kept = append(kept, body...)
				kept = append(kept, end+"\n"...)
			}
		}
	}
	return kept
}

// readIfAllowed returns nothing for a file that a client could not read either.
func readIfAllowed(path string) ([]byte, error) {
	if !file.Exists(path) {
		return nil, nil
	}
	text, err := file.ReadThroughLinks(path, maxBundleMiB)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return text, err
}
