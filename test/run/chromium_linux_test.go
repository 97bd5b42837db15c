package run

import (
	"io"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// trustInChromium is the recipe in docs/run.md. The run's CA is the last in the bundle.
const trustInChromium = `mkdir -p ~/.pki/nssdb
tac "$SSL_CERT_FILE" | sed /BEGIN/q | tac | certutil -d ~/.pki/nssdb -A -a -n run -t C,,
`

const dumpPage = `exec chromium --headless --disable-gpu --disable-quic --no-first-run \
	--disable-background-networking --disable-component-update --disable-sync \
	--user-data-dir="$(mktemp -d)" --dump-dom "$@"`

func TestConfinedChromium(t *testing.T) {
	assert.Contains(t, "the manual", rig.ReadFile(t, rig.Root(t)+"/docs/run.md"), trustInChromium)
	rig.Slow(t)
	s := workspaceAt(t, rig.NewSite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		// If this fails, the page is missing from the output.
		_, _ = io.WriteString(w, `<script>document.write("answer " + 6*7)</script>`)
	})).inConfinedMode()
	s.need("chromium")
	s.need("certutil")
	s.inspectSite()

	t.Run("trusts the run's CA after the recipe", func(t *testing.T) {
		got := s.run("--", "sh", "-ec", trustInChromium+dumpPage, "sh", s.URL("/"))
		wantToolOutput(t, got, "answer 42")
	})
	t.Run("does not without it", func(t *testing.T) {
		got := s.run("--", "sh", "-ec", dumpPage, "sh", s.URL("/"))
		assert.Contains(t, "output", got.Stdout+got.Stderr, "ERR_CERT_AUTHORITY_INVALID")
	})
	t.Run("keeps its own sandbox beside a protected file", func(t *testing.T) {
		got := s.run("--write", ".", "--", "sh", "-ec", trustInChromium+dumpPage, "sh", s.URL("/"))
		wantToolOutput(t, got, "answer 42")
	})
}
