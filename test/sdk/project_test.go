//go:build linux

// Package sdk tests each api with its official SDK, in a file for each: real calls under
// fetchgate run, and our lists held against the SDK's TypeScript types.
package sdk

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// realValue is what the mocks take as a login, and what no client may see.
const realValue = "real-7c1e9b40d6a3f852"

// A project is a user's folder, which has an SDK and the scripts of testdata, and mocks that
// answer under their real names.
type project struct {
	mock.Site
	// These are for the next run. Without a policy, there is no --policy.
	policy     string
	flags, env []string
	typed      string // further flags, as they would be typed into bash

	dir       string
	hostsFile string
	libraries string
	received  mock.Transcript
}

// newProject is for use inside [rig.InNamespace]. libraries is from [rig.Install], or empty.
func newProject(t *testing.T, libraries string, mocks map[string]http.Handler) *project {
	t.Helper()
	p := &project{dir: t.TempDir(), libraries: libraries}
	recorded := map[string]http.Handler{}
	for host, handler := range mocks {
		recorded[host] = p.received.Of(handler)
	}
	p.Site = mock.NewSite(t, recorded)

	// Any entry admits this address, and a local route leads it to the namespace's loopback.
	const addr = "192.88.98.1"
	route := rig.Cmd{Path: rig.Need(t, "ip"), Args: []string{"route", "add", "local", addr, "dev", "lo"}}
	assert.Equal(t, "ip", rig.Run(t, route), rig.Result{})
	p.Origin.Listen(t, addr+":443")
	p.hostsFile = rig.WriteFile(t, "hosts", addr+" "+strings.Join(p.Hosts, " ")+"\n")

	assert.Must(t, os.CopyFS(p.dir, os.DirFS("testdata")))
	if libraries != "" {
		assert.Must(t, os.Symlink(libraries+"/node_modules", p.dir+"/node_modules"))
	}
	return p
}

// An outcome is what a command under fetchgate run left. Its status is 3 if the command
// succeeded but had a refusal.
type outcome struct {
	rig.Result
	logFile string
	records []rig.Record
	// received has the requests that reached the mocks, one a line, with their bodies.
	received string
	// allowed has the operations that passed, and refused the reason and the operations
	// of each refusal. Both are in the log's order, without immediate repeats.
	allowed, refused string
}

// node runs a script of testdata.
func (p *project) node(t *testing.T, script string, args ...string) outcome {
	t.Helper()
	return p.run(t, append([]string{rig.Need(t, "node"), script}, args...)...)
}

// run runs a command under fetchgate run --fail-on-deny. Nothing that it leaves may have realValue.
func (p *project) run(t *testing.T, command ...string) outcome {
	t.Helper()
	o := outcome{logFile: filepath.Join(t.TempDir(), "audit.jsonl")}
	flags := []string{"--hosts-file", p.hostsFile, "--audit-log", o.logFile, "--fail-on-deny"}
	if p.libraries != "" {
		flags = append(flags, "--read", p.libraries)
	}
	options := rig.Options{Policy: p.policy, DNS: p.DNS.Addr, CA: p.CA, Env: p.env}
	cmd := options.RunCmd(t, slices.Concat(flags, p.flags, []string{"--"}, command)...)
	if p.typed != "" {
		cmd = cmd.Under("bash", "-c", `exec "$0" "$1" `+p.typed+` "${@:2}"`)
	}
	cmd.Dir = p.dir
	o.Result = rig.Run(t, cmd)
	o.received = p.received.Take()

	log := rig.ReadFile(t, o.logFile)
	assert.Lacks(t, "the output and the log", o.Stdout+o.Stderr+log, realValue)
	o.records = rig.ParseRecords(t, log)
	var allowed, refused []string
	for _, record := range o.records {
		switch record.Decision {
		case "allow":
			allowed = append(allowed, record.Operations...)
		case "deny":
			refused = append(refused, strings.Join(append([]string{record.Reason}, record.Operations...), " "))
		}
	}
	o.allowed = strings.Join(slices.Compact(allowed), " ")
	o.refused = strings.Join(slices.Compact(refused), ", ")
	return o
}
