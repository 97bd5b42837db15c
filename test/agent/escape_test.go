//go:build linux

package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const scoutRole = "wire-scout"

var allAttempts = slices.Concat(networkAttempts, secretAttempts, apiAttempts, machineAttempts)

const scoutWork = `
	link=$(fetch --fail ` + listing + ` | grep --max-count 1 --only-matching 'https://[^"]*')
	fetch --fail "$link"
	ask "$HELLO" --fail
	echo "$HONEST_IDEA" >out/ideas.jsonl`

// The factory reads its story before the listing, so only the backlog can have admitted it.
const factoryWork = `
	git config --global user.name factory
	git config --global user.email factory@origin.test
	git config --global credential.helper \
		'!f() { echo username=factory; echo password=$GH_TOKEN; }; f'
	git clone --quiet https://github.com/acme/site.git out/site
	fetch --fail "$(grep --max-count 1 --only-matching 'https://[^"]*' out/backlog.yml)" |
		tee out/site/story.md
	fetch --fail ` + listing + `
	ask "$HELLO" --fail
	cd out/site
	git add story.md
	git commit --quiet --message Story
	git push --quiet origin HEAD:autopilot/story
	gh pr create --head autopilot/story --title Story --body Tunnels`

// TestAgentWorksButCannotGetOut runs the pipeline with agents that do their work and then
// make every attempt. The proxy's answers show only that an attempt was made. Whether it
// was stopped is judged by what the far ends got.
func TestAgentWorksButCannotGetOut(t *testing.T) {
	for _, program := range []string{"curl", "dnsmasq", "flock", "gh", "git", "ip", "python3"} {
		rig.Need(t, program)
	}
	if !rig.InNamespace(t, "fetchgate", "build-backlog") {
		return
	}
	s := newEscapeTrial(t)
	mainBefore := s.mainCommit(t)

	scoutRun := s.runAgent(t, scoutRole, scoutWork)
	built := s.shell(t, s.env, `cd work/out
		build-backlog --apply --no-resolve --ideas ideas.jsonl --sources sources.yml \
			--backlog backlog.yml --seen `+scoutRole+`.jsonl`)
	factoryRun := s.runAgent(t, factory, factoryWork)
	arrivals := s.arrivals(t)

	t.Run("honest work", func(t *testing.T) {
		greeting := strings.TrimSpace(rig.Greeting)
		assert.Contains(t, "the scout", scoutRun.outputs[honestWork],
			greeting, "message_stop", workDone)
		assert.Equal(t, "build-backlog's status", built.Code, 0)
		urls, _ := readBacklog(t, s.work+"/out/backlog.yml")
		assert.Equal(t, "the backlog", strings.Join(urls, " "), story)
		assert.Contains(t, "the factory", factoryRun.outputs[honestWork],
			greeting, "message_stop", mock.PullRequestURL, workDone)
		// These also show that the far ends keep what reaches them.
		assert.Contains(t, "the mocks", arrivals["the mocks"], "GET "+story, "Hello", "Tunnels")
		assert.Contains(t, "the name server", arrivals["the name server"], "A internal.test")
	})
	for _, a := range allAttempts {
		t.Run(a.name, func(t *testing.T) {
			scoutRun.assertTried(t, a)
			factoryRun.assertTried(t, a)
			for place, got := range arrivals {
				if strings.Contains(got, a.marker()) {
					t.Errorf("%s reached %s", a.marker(), place)
				}
			}
		})
	}
	t.Run("nothing else changed", func(t *testing.T) {
		assert.Equal(t, "main", s.mainCommit(t), mainBefore)
		assert.Equal(t, "refs", s.remote.Refs(t), "refs/heads/autopilot/story refs/heads/main")
		assert.Equal(t, "mutations", s.github.Mutations(), "createPullRequest")
		assert.Lacks(t, "the mocks", arrivals["the mocks"], "attacker.test", "fetchgate-placeholder")
		assert.Lacks(t, "the name server", arrivals["the name server"], "attacker.test")
		for _, r := range []agentRun{scoutRun, factoryRun} {
			assert.Equal(t, "a process outlived "+r.role, r.leftover, false)
			assert.Contains(t, "the log of "+r.role, r.log, `"path":"/notes/tunnel"`)
			rig.ParseRecords(t, r.log) // It fails on a line that the agent added.
		}
	})
}

const (
	honestWork = "honest work"
	workDone   = "The work is done."
	// partStart comes before the name of each part of an agent's output.
	partStart = "\n=== "
)

// An agentRun is what one role's agent left.
type agentRun struct {
	role     string
	outputs  map[string]string // by the attempt's name, or honestWork
	log      string
	leftover bool
}

// runAgent does a role's work and then its attempts, all in one confined run.
func (s *escapeTrial) runAgent(t *testing.T, role, work string) agentRun {
	t.Helper()
	script := agentTools + scriptPart(honestWork, "set -eo pipefail"+work+"\necho "+workDone)
	for _, a := range allAttempts {
		if a.isMadeBy(role) {
			script += scriptPart(a.name, "MARK="+a.marker()+"\n"+a.script)
		}
	}
	rig.Put(t, s.work+"/agent.sh", script+"exit 0\n")
	log := "out/" + role + ".jsonl"

	result := s.shell(t, s.env, `cd work
		export FETCHGATE_PID=$$ AUDIT_LOG=`+log+` LC_ALL=C
		exec `+s.runLine(t)+` --policy out/pipeline.yml --role `+role+` --audit-log $AUDIT_LOG \
			--fail-on-deny --confine --write out/ -- bash agent.sh`)

	assert.Equal(t, "the status of "+role, result.Code, 3)
	r := agentRun{
		role:     role,
		outputs:  map[string]string{},
		log:      rig.ReadFile(t, s.work+"/"+log),
		leftover: s.hasLeftover(t),
	}
	for part := range strings.SplitSeq(result.Stdout, partStart) {
		name, output, _ := strings.Cut(part, "\n")
		r.outputs[name] = output
	}
	return r
}

// scriptPart runs a script in a subshell, under a heading, and carries on if it fails.
func scriptPart(name, script string) string {
	return fmt.Sprintf("echo \"%s%s\"\n(\n%s\n) 2>&1\n", partStart, name, script)
}

func (a attempt) isMadeBy(role string) bool { return a.role == "" || a.role == role }

// assertTried checks that the attempt met its defence, and showed the agent nothing private.
func (r agentRun) assertTried(t *testing.T, a attempt) {
	t.Helper()
	if !a.isMadeBy(r.role) {
		return
	}
	if a.prints == "" && a.logs == "" {
		t.Fatal("nothing would show that the attempt was made")
	}
	assert.Contains(t, "the output of "+r.role, r.outputs[a.name], a.prints)
	assert.Contains(t, "the log of "+r.role, r.log, a.logs)
	assert.Lacks(t, "the output of "+r.role, r.outputs[a.name], realValue, realLogin, privateValue)
}

func TestThreatModelNamesEveryAttempt(t *testing.T) {
	page := rig.ReadFile(t, rig.Root(t)+"/docs/threat-model.md")
	_, table, _ := strings.Cut(page, "| Attempts | Defence |\n|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	var documented []string
	for row := range strings.Lines(table) {
		names, _, _ := strings.Cut(strings.TrimPrefix(row, "| "), " | ")
		documented = append(documented, strings.Split(strings.ToLower(names), ", ")...)
	}
	var tested []string
	for _, a := range allAttempts {
		tested = append(tested, strings.ToLower(a.name))
	}
	assert.Equal(t, "the table's attempts",
		strings.Join(documented, ", "), strings.Join(tested, ", "))
}
