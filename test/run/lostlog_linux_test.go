package run

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestACommandThatDeletesTheLogIsStillRecorded(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).unconfined()
	const script = `rm audit.jsonl && "$0" -s "$1"`
	r := s.run("--audit-log", "audit.jsonl", "--", "/bin/sh", "-c", script, s.need("curl"), s.URL("/"))
	assert.Equal(t, "the status", r.Code, 0)
	assert.Contains(t, "the messages", r.Stderr, "audit.jsonl was deleted")
	assert.Contains(t, "the log", rig.ReadFile(t, s.path("audit.jsonl")), `"allow"`)
}
