// Package inspect tests roles, limits and inspection through the built binaries.
package inspect

import (
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == goClientArg {
		os.Exit(goClient(os.Args[2]))
	}
	rig.Main(m)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.1000q", what, part, text)
		}
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s has %q: %.1000q", what, part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRefusal checks what both versions of HTTP can say of a refusal.
func wantRefusal(t *testing.T, reply rig.Reply, status int, reason string) {
	t.Helper()
	equal(t, "status", reply.Code, status)
	contains(t, "Proxy-Status", reply.Header.Get("Proxy-Status"), `details="`+reason+`"`)
	contains(t, "body", reply.Body, reason, "retry")
	equal(t, "Content-Type", reply.Header.Get("Content-Type"), "text/plain; charset=utf-8")
	equal(t, "has X-Proxy-Error", reply.Header.Get("X-Proxy-Error") == "blocked-by-allowlist", status == 403)
	lacks(t, "body", reply.Body, "127.0.0.")
}

// count returns how many records have a summary.
func count(records []rig.Record, summary string) (n int) {
	for _, r := range records {
		if r.Summary() == summary {
			n++
		}
	}
	return n
}
