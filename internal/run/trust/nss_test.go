package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestNSSReadsItsStoreForAnyNumberOfHosts(t *testing.T) {
	certutil := rig.Need(t, "certutil")
	var hosts []string
	for i := range 5000 {
		hosts = append(hosts, fmt.Sprintf("host-%d.test", i))
	}
	authority, err := ca.Ephemeral(hosts)
	assert.Must(t, err)
	store, err := NSSStore(authority)
	assert.Must(t, err)
	dir := t.TempDir()
	assert.Must(t, os.WriteFile(filepath.Join(dir, filepath.Base(NSSPath)), store, 0o600))

	// Like Chromium, -X opens the store for writing.
	got := rig.Run(t, rig.Cmd{Path: certutil, Args: []string{"-L", "-X", "-d", "sql:" + dir}})
	assert.Contains(t, "the listing", strings.Join(strings.Fields(got.Stdout), " "), "fetchgate C,,")
}

// Tools such as mkcert add roots of their own.
func TestCertutilCanAddToTheStore(t *testing.T) {
	certutil := rig.Need(t, "certutil")
	authority, err := ca.Ephemeral([]string{"a.test"})
	assert.Must(t, err)
	store, err := NSSStore(authority)
	assert.Must(t, err)
	dir := t.TempDir()
	assert.Must(t, os.WriteFile(filepath.Join(dir, filepath.Base(NSSPath)), store, 0o600))

	got := rig.Run(t, rig.Cmd{
		Path:  certutil,
		Args:  []string{"-A", "-a", "-n", "own", "-t", "C,,", "-d", "sql:" + dir},
		Stdin: string(ca.CertPEM(authority)),
	})

	assert.Equal(t, "certutil's status", got.Code, 0)
}
