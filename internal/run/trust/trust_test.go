package trust

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/test/assert"
)

// BenchmarkTrust measures what inspection adds to the start of a run, with this machine's roots.
func BenchmarkTrust(b *testing.B) {
	authority, err := ca.Ephemeral([]string{"a.test"})
	if err != nil {
		b.Fatal(err)
	}
	options := Options{Dir: b.TempDir(), Say: b.Fatalf}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Install(authority, options); err != nil {
			b.Fatal(err)
		}
	}
}

func TestTrustNeverDropsRootsSilently(t *testing.T) {
	authority, err := ca.Ephemeral([]string{"*"})
	assert.Must(t, err)
	trust := func(variable, roots string) error {
		env := map[string]string{"HOME": t.TempDir(), variable: roots}
		_, err := Install(authority, Options{Dir: t.TempDir(), Env: env, Say: t.Logf})
		return err
	}
	for _, variable := range []string{"REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"} {
		assert.Must(t, trust(variable, filepath.Join(t.TempDir(), "missing")))
		if err := trust(variable, t.TempDir()); err == nil || !strings.Contains(err.Error(), variable) {
			t.Errorf("with a folder of roots in %s: %v", variable, err)
		}
	}
}

func TestSettingsReadAlikeInEachEncoding(t *testing.T) {
	for name, saved := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16":            unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	} {
		text, err := saved.NewEncoder().Bytes([]byte("[global]\r\ncert = /roots.pem\r\n"))
		assert.Must(t, err)
		path := filepath.Join(t.TempDir(), "pip.conf")
		assert.Must(t, os.WriteFile(path, text, 0o600))
		assert.Equal(t, name, strings.Join(settings(path, "global.cert"), ","), "/roots.pem")
	}
}

func TestRootsSavedAsUTF16AreKept(t *testing.T) {
	company, err := ca.Ephemeral([]string{"company.test"})
	assert.Must(t, err)
	authority, err := ca.Ephemeral([]string{"a.test"})
	assert.Must(t, err)
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(ca.CertPEM(company))
	assert.Must(t, err)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	assert.Must(t, os.WriteFile(roots, saved, 0o600))

	env := map[string]string{"HOME": t.TempDir(), "SSL_CERT_FILE": roots}
	installed, err := Install(authority, Options{Dir: t.TempDir(), Env: env, Say: t.Logf})
	assert.Must(t, err)

	bundle, err := os.ReadFile(installed.Vars["SSL_CERT_FILE"])
	assert.Must(t, err)
	assert.Contains(t, "the bundle", string(bundle), string(ca.CertPEM(company)))
}
