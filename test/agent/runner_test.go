//go:build linux

package agent

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// thisAction is how the examples name action.yml.
const thisAction = "fetchgate/fetchgate@COMMIT"

type step struct {
	Name  string            `yaml:",omitempty"`
	ID    string            `yaml:",omitempty"`
	If    string            `yaml:",omitempty"`
	Uses  string            `yaml:",omitempty"`
	Shell string            `yaml:",omitempty"`
	Run   string            `yaml:",omitempty"`
	Env   map[string]string `yaml:",omitempty"`
	With  map[string]string `yaml:",omitempty"`
}

type job struct {
	Permissions map[string]string
	Steps       []step
}

type action struct {
	Inputs  map[string]struct{ Description string }
	Outputs map[string]struct{ Value string }
	Runs    struct{ Steps []step }
}

func readAction(t *testing.T) (a action) {
	t.Helper()
	assert.Must(t, yaml.Unmarshal([]byte(rig.ReadFile(t, rig.Root(t)+"/action.yml")), &a))
	return a
}

func readExample(t *testing.T, name string) string {
	t.Helper()
	return rig.ReadFile(t, filepath.Join(rig.Root(t), "configs/github-actions", name))
}

func jobsOf(t *testing.T, example string) map[string]job {
	t.Helper()
	var workflow struct{ Jobs map[string]job }
	assert.Must(t, yaml.Unmarshal([]byte(readExample(t, example)), &workflow))
	return workflow.Jobs
}

// A scope has the values of the expressions that a job's or an action's steps may use.
type scope map[string]string

var expression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)

func (s scope) expand(t *testing.T, text string) string {
	t.Helper()
	return expression.ReplaceAllStringFunc(text, func(whole string) string {
		name := expression.FindStringSubmatch(whole)[1]
		value, known := s[name]
		if !known && !strings.HasPrefix(name, "steps.") {
			t.Fatalf("the runner does not know %s", whole)
		}
		return value
	})
}

func (s scope) admits(t *testing.T, condition string, failed bool) bool {
	t.Helper()
	switch condition {
	case "":
		return !failed
	case "${{ !cancelled() }}":
		return true
	case "${{ always() && steps.run.outputs.audit-log != '' }}":
		return s["steps.run.outputs.audit-log"] != ""
	}
	t.Fatalf("the runner does not know the condition %s", condition)
	return false
}

// A runner stands in for GitHub's, for one job. As there, the workspace and the temporary
// folder lie in the home folder.
type runner struct {
	dir       string // shared by all jobs
	home      string
	temp      string
	workspace string
	path      string
	env       []string
	values    scope
	log       string
}

func (r *runner) summary(t *testing.T) string {
	t.Helper()
	return rig.ReadFile(t, r.temp+"/summary")
}

// run returns the names of the steps that failed.
func (r *runner) run(t *testing.T, steps ...step) string {
	t.Helper()
	return r.runSteps(t, steps, r.values, nil)
}

func (r *runner) runSteps(t *testing.T, steps []step, values scope, outer scope) string {
	t.Helper()
	var failed []string
	for _, s := range steps {
		if !values.admits(t, s.If, len(failed) > 0) {
			continue
		}
		env := scope{}
		maps.Copy(env, outer)
		for name, value := range s.Env {
			env[name] = values.expand(t, value)
		}
		outputs, ok := r.runStep(t, s, values, env)
		for name, value := range outputs {
			values["steps."+s.ID+".outputs."+name] = value
		}
		if !ok {
			failed = append(failed, s.Name)
		}
	}
	return strings.Join(failed, ", ")
}

func (r *runner) runStep(t *testing.T, s step, values, env scope) (outputs scope, ok bool) {
	t.Helper()
	artifact := r.dir + "/artifact-" + s.With["name"]
	switch {
	case s.Uses == thisAction:
		return r.runAction(t, s, values, env)
	case strings.HasPrefix(s.Uses, "actions/upload-artifact@"):
		assert.Must(t, os.CopyFS(artifact, os.DirFS(values.expand(t, s.With["path"]))))
	case strings.HasPrefix(s.Uses, "actions/download-artifact@"):
		assert.Must(t, os.CopyFS(values.expand(t, s.With["path"]), os.DirFS(artifact)))
	case s.Run != "":
		return r.runScript(t, values.expand(t, s.Run), env)
	}
	return nil, true
}

func (r *runner) runAction(t *testing.T, s step, values, env scope) (outputs scope, ok bool) {
	t.Helper()
	a := readAction(t)
	inner := scope{}
	for name := range a.Inputs {
		inner["inputs."+name] = values.expand(t, s.With[name])
	}
	for name := range s.With {
		if _, known := a.Inputs[name]; !known {
			t.Fatalf("the action has no input %s", name)
		}
	}
	env["GITHUB_ACTION_PATH"] = r.dir + "/action"
	failed := r.runSteps(t, a.Runs.Steps, inner, env)
	outputs = scope{}
	for name, output := range a.Outputs {
		outputs[name] = inner.expand(t, output.Value)
	}
	return outputs, failed == ""
}

func (r *runner) runScript(t *testing.T, script string, env scope) (outputs scope, ok bool) {
	t.Helper()
	outputFile := rig.Put(t, r.temp+"/output", "")
	pathFile := rig.Put(t, r.temp+"/path", "")
	c := rig.Cmd{
		Path: "bash",
		Args: []string{"-eo", "pipefail", rig.Put(t, r.temp+"/step.sh", script)},
		Dir:  r.workspace,
		Env:  []string{"PATH=" + r.path, "GITHUB_OUTPUT=" + outputFile, "GITHUB_PATH=" + pathFile},
	}
	c.Env = append(c.Env, r.env...)
	for name, value := range env {
		c.Env = append(c.Env, name+"="+value)
	}
	result := rig.Run(t, unprivileged(t, r.dir, c))
	// GitHub keeps no order between the streams, so the errors may come last.
	r.log += result.Stdout + result.Stderr

	for folder := range strings.Lines(rig.ReadFile(t, pathFile)) {
		r.path = strings.TrimSpace(folder) + ":" + r.path
	}
	outputs = scope{}
	for line := range strings.Lines(rig.ReadFile(t, outputFile)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		outputs[name] = value
	}
	return outputs, result.Code == 0
}

// obeyed returns the lines of the log that GitHub would read as workflow commands.
func (r *runner) obeyed() string {
	var commands, resume string
	for line := range strings.Lines(r.log) {
		line = strings.TrimSpace(line)
		token, stops := strings.CutPrefix(line, "::stop-commands::")
		switch {
		case resume != "":
			if line == resume {
				resume = ""
			}
		case stops:
			resume = "::" + token + "::"
		case strings.HasPrefix(line, "::") || strings.Contains(line, "##["):
			commands += line + "\n"
		}
	}
	if resume != "" {
		commands += "commands were left off\n"
	}
	return commands
}
