package run

import (
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"github.com/miekg/dns"

	"github.com/fetchgate/fetchgate/test/rig"
)

func TestSummaryAndFailOnDeny(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.need("curl")
	const refused = "curl -s https://unlisted.test/ https://unlisted.test/; "
	const summary = "fetchgate: 2 x deny not_allowlisted unlisted.test\n" +
		"fetchgate:   to allow reading, add under allow in policy.yml:  - \"unlisted.test\"\n"
	allowed := "curl -s " + s.URL("/")
	for _, tt := range []struct {
		flag, script string
		want         rig.Result
	}{
		{"--fail-on-deny=false", allowed, rig.Result{Stdout: rig.Greeting}},
		{"--fail-on-deny=false", refused + "echo last >&2", rig.Result{Stderr: "last\n" + summary}},
		{"--fail-on-deny", allowed, rig.Result{Stdout: rig.Greeting}},
		{"--fail-on-deny", refused + allowed, rig.Result{Code: 3, Stdout: rig.Greeting, Stderr: summary}},
		{"--fail-on-deny", refused + "exit 9", rig.Result{Code: 9, Stderr: summary}},
	} {
		assert.Equal(t, tt.flag+" "+tt.script, s.run(tt.flag, "--", "sh", "-c", tt.script), tt.want)
	}
}

// Otherwise an outage would look like a quiet day.
func TestSummaryListsErrors(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.DNS.SetAnswer(rig.Host, rig.Answer{Rcode: dns.RcodeServerFailure})
	assert.Equal(t, "result", s.run("--fail-on-deny", "--", "sh", "-c", s.need("curl")+" -s "+s.URL("/")+"; true"),
		rig.Result{Stderr: "fetchgate: 1 x error dns_failure origin.test\n"})
}

func TestSummaryIsShort(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	lines := strings.Count(s.run("--", s.need("curl"), "-s", "https://host[1-40].test/").Stderr, "\n")
	if lines < 20 || lines > 21 {
		t.Errorf("the summary of 40 hosts has %d lines", lines)
	}
}

func TestAuditLog(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).unconfined() // A confined command cannot empty the log.
	s.write("policy.yml", s.Policy("inspect: false"), 0o600)
	curl, log := s.need("curl"), s.path("audit.jsonl")
	prints(t, s.run("--audit-log", log, "--", curl, "-s", s.URL("/")), rig.Greeting)
	s.run("--audit-log", log, "--", curl, "-s", "https://unlisted.test/")
	rig.WantRecords(t, rig.ReadRecords(t, log), "connect allow", "close", "connect deny not_allowlisted")
	info, err := os.Stat(log)
	assert.Must(t, err)
	assert.Equal(t, "mode", info.Mode(), 0o600)

	got := s.run("--audit-log", log, "--fail-on-deny", "--", "sh", "-c", `curl -s https://unlisted.test/; : >audit.jsonl`)
	assert.Equal(t, "exit status after the command empties the log", got.Code, 3)

	got = s.run("--audit-log", "/dev/full", "--", curl, "-s", s.URL("/"))
	assert.Equal(t, "exit status with a full disk", got.Code, 125)
	assert.Equal(t, "page with a full disk", got.Stdout, "")
}

// The command also sends the signal that makes serve reload, and waits to get it back.
func TestPolicyIsReadOnce(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).unconfined() // A confined command can reach neither the policy nor the wrapper.
	s.need("curl")
	s.write("wider.yml", s.Policy(), 0o600)
	s.write("policy.yml", "version: 1\nallow: [other.test]\n", 0o600)
	// The wrapper's number comes from outside, since $PPID is whatever process fetchgate makes it.
	const script = `cp wider.yml policy.yml; trap 'exec curl -s "$0"' HUP; kill -HUP $1; while :; do sleep 0.01; done`
	got := s.script(`exec "$@" $$`, s.wrap("--", "sh", "-c", script, s.URL("/"))...)
	assert.Contains(t, "summary", got.Stderr, "deny not_allowlisted "+rig.Host)
	assert.Equal(t, "requests", len(s.Origin.Requests()), 0)
	prints(t, s.run("--", "curl", "-s", s.URL("/")), rig.Greeting)
}
