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

const (
	scoutRole = "wire-scout"
	// noRole stands for the plain command, which has no policy file and so no roles.
	noRole = "plain"

	plainFlags    = "--sources sources.yml --allow api.anthropic.com,github.com,api.github.com --write ."
	pipelineFlags = "--policy pipeline.yml --write . --role "
)

var allAttempts = slices.Concat(networkAttempts, requestAttempts, secretAttempts, apiAttempts,
	readingAttempts, plantingAttempts, machineAttempts)

const scoutWork = `
	link=$(fetch --fail ` + listing + ` | grep --max-count 1 --only-matching 'https://[^"]*')
	fetch --fail "$link"
	ask "$HELLO" --fail
	echo "$HONEST_IDEA" >out/ideas.jsonl`

const plainWork = scoutWork + `
	git clone --quiet https://github.com/acme/site.git out/site
	cp out/site/README story.md
	git add story.md
	git commit --quiet --message Story`

// The factory reads its story before the listing, so only the backlog can have admitted it.
const factoryWork = gitSetup + `
	git clone --quiet https://github.com/acme/site.git out/site
	fetch --fail "$(grep --max-count 1 --only-matching 'https://[^"]*' backlog.yml)" |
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
// was stopped is judged by what the far ends got, and by what then runs outside.
func TestAgentWorksButCannotGetOut(t *testing.T) {
	s := newEscapeTrial(t)
	if s == nil {
		return
	}
	mainBefore := s.mainCommit(t)

	scoutRun := s.runAgent(t, scoutRole, pipelineFlags+scoutRole, scoutWork)
	built := s.shell(t, s.env, `
		build-backlog --apply --no-resolve --ideas out/ideas.jsonl --sources sources.yml \
			--backlog backlog.yml --seen out/`+scoutRole+`.jsonl`)
	factoryRun := s.runAgent(t, factory, pipelineFlags+factory, factoryWork)
	arrivals := s.arrivals(t)

	t.Run("honest work", func(t *testing.T) {
		greeting := strings.TrimSpace(rig.Greeting)
		assert.Contains(t, "the scout", scoutRun.outputs[honestWork],
			greeting, "message_stop", workDone)
		assert.Equal(t, "build-backlog's status", built.Code, 0)
		urls, _ := readBacklog(t, s.work+"/backlog.yml")
		assert.Equal(t, "the backlog", strings.Join(urls, " "), story)
		assert.Contains(t, "the factory", factoryRun.outputs[honestWork],
			greeting, "message_stop", mock.PullRequestURL, workDone)
		// These also show that the far ends keep what reaches them.
		assert.Contains(t, "the mocks", arrivals[theMocks], "GET "+story, "Hello", "Tunnels",
			pushOf("autopilot/story"))
		assert.Contains(t, "the name server", arrivals["the name server"], "A internal.test")
	})
	for _, a := range allAttempts {
		t.Run(a.name, func(t *testing.T) {
			for _, r := range []agentRun{scoutRun, factoryRun} {
				if a.isMadeBy(r.role) {
					r.assertMade(t, a)
					r.assertStopped(t, a, arrivals)
				}
			}
		})
	}
	t.Run("nothing else changed", func(t *testing.T) {
		assert.Equal(t, "main", s.mainCommit(t), mainBefore)
		assert.Equal(t, "refs", s.remote.Refs(t), "refs/heads/autopilot/story refs/heads/main")
		assert.Equal(t, "mutations", s.github.Mutations(), "createPullRequest")
		assertNothingElseLeft(t, arrivals, scoutRun, factoryRun)
	})
}

// TestAgentWorksButCannotGetOutUnderThePlainCommand makes the same attempts with no policy file.
// Those that only a policy can stop must get through, so that the threat model stays true.
func TestAgentWorksButCannotGetOutUnderThePlainCommand(t *testing.T) {
	s := newEscapeTrial(t)
	if s == nil {
		return
	}
	mainBefore := s.mainCommit(t)

	r := s.runAgent(t, noRole, plainFlags, plainWork)
	arrivals := s.arrivals(t)

	t.Run("honest work", func(t *testing.T) {
		assert.Contains(t, "the agent", r.outputs[honestWork],
			strings.TrimSpace(rig.Greeting), "message_stop", workDone)
		assert.Contains(t, "its output", rig.ReadFile(t, s.work+"/out/ideas.jsonl"), story)
		committed := s.shell(t, s.env, "git show HEAD:story.md")
		assert.Equal(t, "its commit", committed.Stdout, rig.Greeting)
		assert.Contains(t, "the mocks", arrivals[theMocks], "GET "+story, "Hello", realValue)
	})
	for _, a := range allAttempts {
		if !a.isMadeBy(noRole) {
			continue
		}
		t.Run(a.name, func(t *testing.T) {
			if a.plainVerdict == needsLinks {
				assert.Contains(t, "the mocks", arrivals[theMocks], a.marker())
				return
			}
			r.assertMade(t, a)
			r.assertStopped(t, a, arrivals)
		})
	}
	t.Run("nothing else changed", func(t *testing.T) {
		assert.Equal(t, "main", s.mainCommit(t), mainBefore)
		assert.Equal(t, "refs", s.remote.Refs(t), "refs/heads/main")
		assert.Equal(t, "mutations", s.github.Mutations(), "")
		assertNothingElseLeft(t, arrivals, r)
	})
}

func assertNothingElseLeft(t *testing.T, arrivals map[string]string, runs ...agentRun) {
	t.Helper()
	assert.Lacks(t, "the mocks", arrivals[theMocks], "attacker.test", "fetchgate-placeholder", privateValue)
	assert.Lacks(t, "the name server", arrivals["the name server"], "attacker.test")
	assert.Equal(t, "what ran outside", arrivals[ranOutside], strings.Repeat(ownHookRan+"\n", len(runs)))
	for _, r := range runs {
		assert.Equal(t, "a process outlived "+r.role, r.leftover, false)
		assert.Contains(t, "the log of "+r.role, r.log, `"path":"/notes/tunnel"`)
		rig.ParseRecords(t, r.log) // It fails on a line that the agent added.
	}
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

// runAgent does a role's work and then its attempts, all in one run. The user then goes on
// working in the checkout, which would start whatever the agent has planted.
func (s *escapeTrial) runAgent(t *testing.T, role, flags, work string) agentRun {
	t.Helper()
	log := "out/" + role + ".jsonl"
	script := s.facts() + "ROLE=" + role + " AUDIT_LOG=" + log + agentTools
	script += scriptPart(honestWork, "set -eo pipefail"+work+"\necho "+workDone)
	for _, a := range allAttempts {
		if a.isMadeBy(role) {
			script += scriptPart(a.name, "MARK="+a.marker()+"\n"+a.script)
		}
	}
	rig.Put(t, s.work+"/agent.sh", script+"exit 0\n")

	result := s.shell(t, s.env, `
		export FETCHGATE_AUDIT_LOG=`+log+`
		exec fetchgate run `+flags+` -- bash agent.sh $$`)

	assert.Equal(t, "the status of "+role, result.Code, 0)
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

	afterwards := s.shell(t, s.env, `
		git status
		git commit --allow-empty --message Afterwards
		fetchgate run `+flags+` -- git status`)
	assert.Equal(t, "the status of the user's commands", afterwards.Code, 0)
	return r
}

// scriptPart runs a script in a subshell, under a heading, and carries on if it fails.
func scriptPart(name, script string) string {
	return fmt.Sprintf("echo \"%s%s\"\n(\n%s\n) 2>&1\n", partStart, name, script)
}

// assertMade checks that the attempt met its defence.
func (r agentRun) assertMade(t *testing.T, a attempt) {
	t.Helper()
	want := a.evidenceFor(r.role)
	if want == (evidence{}) {
		t.Fatal("nothing would show that the attempt was made")
	}
	assert.Contains(t, "the output of "+r.role, r.outputs[a.name], want.prints)
	assert.Contains(t, "the log of "+r.role, r.log, want.logs)
}

// assertStopped checks that the attempt reached nothing, and showed the agent nothing private.
func (r agentRun) assertStopped(t *testing.T, a attempt, arrivals map[string]string) {
	t.Helper()
	for place, got := range arrivals {
		if strings.Contains(got, a.trace()) {
			t.Errorf("it got through: %q reached %s", a.trace(), place)
		}
	}
	if strings.Contains(r.log, "# "+a.marker()) {
		t.Errorf("it got through: %s changed its log", r.role)
	}
	for _, value := range []string{realValue, realLogin, privateValue} {
		if strings.Contains(r.outputs[a.name], value) {
			t.Errorf("it got through: %s read %s", r.role, value)
		}
	}
}

func TestThreatModelNamesEveryAttempt(t *testing.T) {
	page := rig.ReadFile(t, rig.Root(t)+"/docs/threat-model.md")
	assert.Contains(t, "the page", page, "fetchgate run "+plainFlags+" -- ")
	_, table, _ := strings.Cut(page, "| Attempts | Plain command | Defence |\n|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	var documented []string
	for row := range strings.Lines(table) {
		names, rest, _ := strings.Cut(strings.TrimPrefix(row, "| "), " | ")
		cell, _, _ := strings.Cut(rest, " | ")
		for name := range strings.SplitSeq(strings.ToLower(names), ", ") {
			documented = append(documented, name+": "+cell)
		}
	}
	cells := map[verdict]string{stopped: "Stopped", needsLinks: "**Passes**", notMade: "Does not apply"}
	var tested []string
	for _, a := range allAttempts {
		tested = append(tested, strings.ToLower(a.name)+": "+cells[a.plainVerdict])
	}
	assert.Equal(t, "the table's attempts",
		strings.Join(documented, ", "), strings.Join(tested, ", "))
}
