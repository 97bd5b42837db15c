package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// endedBy returns the log of a request that was allowed, and closed for a reason.
func endedBy(reason string) string {
	const request = `"host":"a.test","port":443,"method":"GET","tunnel":"t1"`
	return logLine(1, "r1", "request", `"decision":"allow",`+request) +
		logLine(1, "r1", "close", `"reason":"`+reason+`","detail":"the cause",`+request)
}

func TestFailedCloseIsAnError(t *testing.T) {
	for _, reason := range []string{"connect_failed", "client_tls_failed", "internal_error"} {
		log := endedBy(reason)
		sum := summaryOf(t, log, 0, "--fail-on", "any")
		assert.Equal(t, "totals", fmt.Sprint(sum.Allowed, sum.Denied, sum.Errors), "1 0 1")
		assert.Contains(t, "groups", fmt.Sprint(sum.Groups), "error "+reason+" a.test")

		table := squeezed(auditOf(t, log, 1, "--fail-on", reason).Stdout)
		assert.Contains(t, "table", table, "1 errors", "1 "+reason+" a.test", "03:01:00 1 0 1")
		assert.Lacks(t, "table", table, "Cut while open")
		markdown := auditOf(t, log, 0, "--format", "markdown").Stdout
		assert.Contains(t, "markdown", markdown, "### Errors", "| 1 | `"+reason+"` |")
		story := auditOf(t, log, 0, "--id", "r1").Stdout
		assert.Contains(t, "story", story, reason, "the cause")
		assert.Lacks(t, "story", story, "does not know")
	}
}

func TestUntrustedCAComesWithItsFix(t *testing.T) {
	const fix = "does not trust the proxy's CA. Have it trust"
	for _, flags := range []string{"", "--format json", "--format markdown", "--id r1"} {
		args := strings.Fields(flags)
		assert.Contains(t, flags, auditOf(t, endedBy("client_tls_failed"), 0, args...).Stdout, fix)
		assert.Lacks(t, flags, auditOf(t, endedBy("connect_failed"), 0, args...).Stdout, fix)
	}
}

func TestCancelledRequestIsNoFault(t *testing.T) {
	got := auditOf(t, endedBy("client_closed"), 0, "--fail-on", "any", "--format", "json").Stdout
	assert.Contains(t, "summary", got, `"errors": 0`, `"cut": 0`, `"denied": 0`)
	assert.Lacks(t, "summary", got, "client_closed")
	auditOf(t, endedBy("invalid_target"), 1, "--fail-on", "any")
}

func TestFolderOfLogs(t *testing.T) {
	dir := t.TempDir()
	assert.Must(t, os.Mkdir(filepath.Join(dir, "folder.jsonl"), 0o700))
	assert.Contains(t, "stderr", auditOf(t, "", 1, dir).Stderr, dir, "no *.jsonl")
	// An empty folder must not pass unnoticed beside a good log.
	auditOf(t, "", 1, dir, rig.WriteFile(t, "log", mixedLog))

	for _, name := range []string{"a.jsonl", "B.JSONL", "notes.txt", "folder.jsonl/c.jsonl"} {
		assert.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(mixedLog), 0o600))
	}
	assert.Equal(t, "records", summaryOf(t, "", 0, dir).Records, 20)
	auditOf(t, "", 1, "--fail-on", "metadata", dir)

	assert.Must(t, os.Symlink("gone", filepath.Join(dir, "link.jsonl")))
	assert.Contains(t, "stderr", auditOf(t, "", 1, dir).Stderr, "link.jsonl is a symbolic link")
}
