package run

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// Both roles have KEY. One takes it from the variable, and the other from a file.
const sharedName = "roles:\n" +
	"  reader: {secrets: {KEY: origin.test}}\n" +
	"  writer: {secrets: {KEY: {hosts: origin.test, file: key}}}\n"

func TestCommandGetsNoValueOfARoleWithTheSameName(t *testing.T) {
	t.Parallel()
	const inFile = "value-of-the-writer"
	// The first process of a confined command has an environment too.
	const show = `env; cat /proc/[0-9]*/environ 2>/dev/null; true`
	for name, c := range map[string]struct {
		role, file string
		copies     []string
	}{
		"missing file":         {"writer", "", nil},
		"copy of the variable": {"writer", inFile, []string{"COPY=" + secretValue}},
		"copy of the file":     {"reader", inFile, []string{"COPY=" + inFile}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := secretWorkspace(t)
			s.write("policy.yml", s.Policy()+sharedName, 0o600)
			if c.file != "" {
				s.write("key", c.file+"\n", 0o600)
			}
			s.env = append(s.env, c.copies...)
			got := s.run("--role", c.role, "--env", "COP*", "--", "sh", "-c", show)
			assert.Equal(t, "exit status", got.Code, 0)
			assert.Contains(t, "environment", "\n"+got.Stdout, "\nKEY="+placeholder+"\n")
			assert.Lacks(t, "output", got.Stdout+got.Stderr, secretValue, inFile)
			warned := strings.Contains(got.Stderr, "COPY holds another role's secret")
			assert.Equal(t, "a warning", warned, c.copies != nil)
		})
	}
}

func TestRunRefusesAnArgumentOfARoleWithTheSameName(t *testing.T) {
	t.Parallel()
	s := secretWorkspace(t)
	s.write("policy.yml", s.Policy()+sharedName, 0o600)
	for _, argument := range []string{secretValue, hex.EncodeToString([]byte(secretValue))} {
		got := s.run("--role", "writer", "--read", ".", "--", "echo", argument)
		assert.Equal(t, "exit status", got.Code, 125)
		assert.Contains(t, "message", got.Stderr, "/proc shows")
	}
}

func TestFileSecretNeedsNoVariable(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.need("curl")
	s.write("policy.yml", s.Policy()+sharedName, 0o600)
	s.write("key", secretValue+"\n", 0o600)
	script := `echo "$KEY"; curl -fsS -o /dev/null -H "X-Api-Key: $KEY" "$0"`
	prints(t, s.run("--role", "writer", "--read", ".", "--", "sh", "-c", script, s.URL("/")), placeholder+"\n")
	assert.Equal(t, "the key at the origin", s.Origin.Requests()[0].Header.Get("X-Api-Key"), secretValue)
}

func TestSecretsFileIsNotReadThroughAPlantedLink(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.write("policy.yml", s.Policy()+sharedName, 0o600)
	assert.Must(t, os.Symlink(s.write("private", secretValue, 0o600), s.path("key")))
	got := s.run("--role", "writer", "--read", ".", "--", "true")
	assert.Equal(t, "exit status", got.Code, 125)
	assert.Contains(t, "message", got.Stderr, "the secret KEY", "symbolic link")
	assert.Equal(t, "hints", strings.Count(got.Stderr, "hint: "), 1)
}
