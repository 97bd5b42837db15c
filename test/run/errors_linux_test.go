package run

import (
	"io"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestFailedRequestsAreInTheSummaryAndInAudit(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/during" {
			_, _ = io.WriteString(w, "a start")
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	})
	for _, c := range []struct{ flags, path, reason, hint string }{
		{path: "/before", reason: "connect_failed"},
		{path: "/during", reason: "connect_failed"},
		{flags: "--cacert ca.pem --capath /none", path: "/", reason: "client_tls_failed", hint: "trust the"},
	} {
		s := workspaceAt(t, site)
		s.write("policy.yml", site.Policy("inspect: true"), 0o600)
		script := s.need("curl") + " -s " + c.flags + " " + s.URL(c.path) + "; true"
		got := s.run("--fail-on-deny", "--audit-log", "log.jsonl", "--", "sh", "-c", script)
		assert.Equal(t, "run's status", got.Code, 0)
		assert.Contains(t, "run's summary", got.Stderr, "1 x error "+c.reason+" origin.test", c.hint)

		got = rig.Fetchgate(t, "audit", "--fail-on", "any", s.dir)
		assert.Equal(t, "audit's status", got.Code, 0)
		assert.Contains(t, "audit", got.Stdout, "0 denied, 1 errors", c.reason, c.hint)
	}
}
