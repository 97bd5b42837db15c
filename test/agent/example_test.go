//go:build linux

package agent

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// An exampleAccount runs clients under configs/pipeline.yml.
type exampleAccount struct {
	*account
	policy string
	env    []string
	// flags are more for fetchgate run, each after a space.
	flags string
	// setup starts each script, since every run has a new home folder.
	setup string
}

func newExampleAccount(t *testing.T, mocks map[string]http.Handler, secrets ...string) *exampleAccount {
	t.Helper()
	s := newOpenAccount(t, mocks, secrets...)
	for _, name := range []string{"/sources.yml", "/backlog.yml"} {
		rig.Put(t, s.dir+name, rig.ReadFile(t, rig.Root(t)+"/configs"+name))
	}
	leadToDummyAddress(t, s)
	return &exampleAccount{
		account: s,
		policy:  rig.ReadFile(t, rig.Root(t)+"/configs/pipeline.yml"),
		env:     s.runEnv(t),
	}
}

// An outcome is what a script under fetchgate run left.
type outcome struct {
	rig.Result
	log string
	// allowed has the operations that passed, and refused the reason and the operations
	// of each refusal. Both are in the log's order, without immediate repeats.
	allowed, refused string
}

// runAs runs a script in a role. Its status is 3 if it succeeds but had a refusal.
func (s *exampleAccount) runAs(t *testing.T, role, script string) outcome {
	t.Helper()
	logFile := rig.Put(t, s.dir+"/audit.jsonl", "")
	line := s.runLine(t) + s.flags + " --fail-on-deny --role " + role + " --audit-log " + logFile
	line += " --policy " + rig.Put(t, s.dir+"/pipeline.yml", s.policy)
	line += " --write . -- bash -eu " + rig.Put(t, s.work+"/client.sh", s.setup+script)
	o := outcome{Result: s.shell(t, s.env, line), log: rig.ReadFile(t, logFile)}

	var allowed, refused []string
	for _, record := range rig.ParseRecords(t, o.log) {
		switch record.Decision {
		case "allow":
			allowed = append(allowed, record.Operations...)
		case "deny":
			words := append([]string{record.Reason}, record.Operations...)
			refused = append(refused, strings.Join(words, " "))
		}
	}
	o.allowed = strings.Join(slices.Compact(allowed), " ")
	o.refused = strings.Join(slices.Compact(refused), ", ")
	return o
}
