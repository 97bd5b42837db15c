package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/resolver"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// endless puts a named pipe at path, and floods its first reader.
func endless(t *testing.T, path, start, filler string) <-chan int {
	t.Helper()
	assert.Must(t, os.RemoveAll(path))
	assert.Must(t, syscall.Mkfifo(path, 0o600))
	taken := make(chan int, 1)
	go func() {
		if pipe, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			defer pipe.Close()
			taken <- flood(pipe, start, filler)
		}
	}()
	return taken
}

func TestEndlessFiles(t *testing.T) {
	serve := strings.Join(rig.Options{}.ServeCmd(t).Args, " ") + " "
	for _, tt := range []struct {
		name, file, args string
		limit            int
	}{
		{"check's policy", "policy.yml", "check --policy policy.yml", 8},
		{"serve's policy", "policy.yml", serve + "--policy policy.yml", 8},
		{"replay's policy", "policy.yml", "audit --replay policy.yml", 8},
		{"sources in a policy", "sources.yml", "check --policy policy.yml", 8},
		{"sources in a flag", "sources.yml", "check --sources sources.yml", 8},
		{"CA certificate", "ca.pem", serve + "--allow a.test --ca-dir .", 1},
		{"CA key", "ca-key.pem", serve + "--allow a.test --ca-dir .", 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := rig.NewCADir(t)
			rig.Put(t, filepath.Join(dir, "policy.yml"), "version: 1\nallow: [sources: sources.yml]\n")
			taken := endless(t, filepath.Join(dir, tt.file), "", "# filler\n")
			r := rig.Run(t, rig.Cmd{Path: rig.Binary(t, "fetchgate"), Args: strings.Fields(tt.args), Dir: dir})
			wantExit(t, r, 2, tt.file, fmt.Sprintf("limit of %d MiB", tt.limit))
			wantTaken(t, taken, tt.limit*mib, tt.limit*mib+pipeSlack)
		})
	}
}

func TestEndlessResolvConf(t *testing.T) {
	path := filepath.Join(t.TempDir(), "resolv.conf")
	taken := endless(t, path, "", "nameserver 127.0.0.1\n")
	_, err := resolver.SystemServers(path)
	assert.Contains(t, "the output", fmt.Sprint(err), "limit of 1 MiB")
	wantTaken(t, taken, mib, mib+pipeSlack)
}

func TestEndlessInheritedRoots(t *testing.T) {
	roots := filepath.Join(t.TempDir(), "roots.pem")
	taken := endless(t, roots, "", "# filler\n")
	o := rig.Options{
		Policy: "version: 1\nallow: [{host: a.test, inspect: true}]\n",
		Env:    []string{"PIP_CERT=" + roots},
	}
	r := rig.Run(t, o.RunCmd(t, "--no-isolate", "--", "sh", "-c", `head -c 30 "$PIP_CERT"`))
	assert.Contains(t, "the output", r.Stderr, "PIP_CERT", "limit of 16 MiB")
	wantTaken(t, taken, 16*mib, 16*mib+pipeSlack)
}

// A long line is read to its end, since the lines after it still count.
func TestHugeLineIsPassedOver(t *testing.T) {
	huge := strings.Repeat("a", 32*mib) + "\n"
	run := func(next string, args ...string) string {
		return rig.Run(t, rig.Cmd{Path: rig.Binary(t, "fetchgate"), Args: args, Stdin: huge + next}).Stdout
	}
	records := run("a.test\n", "check", "--allow", "a.test", "--no-resolve", "--json", "-")
	rig.WantRecords(t, rig.ParseRecords(t, records), "check deny invalid_target", "check allow")
	assert.Contains(t, "the output", records, "longer than 64 KiB")

	summary := strings.Join(strings.Fields(run(records, "audit", "--format", "json")), "")
	assert.Contains(t, "the output", summary, `"unreadable":1`)
	assert.Contains(t, "the output", summary, `"records":2`)
}

// Every reader of lines uses file.Lines.
func TestHugeLineIsNotKept(t *testing.T) {
	sparse, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	assert.Must(t, err)
	defer sparse.Close()
	assert.Must(t, sparse.Truncate(floodBytes))

	var lines []file.Line
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Must(t, file.Lines(sparse, mib, func(l file.Line) error { lines = append(lines, l); return nil }))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; len(lines) != 1 || !lines[0].TooLong || allocated > floodBytes/8 {
		t.Errorf("%d lines after allocating %d bytes, want one that is too long", len(lines), allocated)
	}
}

func TestLongestWordsOfAPolicy(t *testing.T) {
	for _, tt := range []struct {
		policy, letter string
		longest        int
	}{
		{"roles: {%s: {token_env: T}}", "a", 64},
		{"allow: [{host: a.test, methods: [%s]}]", "A", 31},
		{"limits: {connections: %s}", "9", 9},
	} {
		check := func(length int) rig.Result {
			text := "version: 1\n" + fmt.Sprintf(tt.policy, strings.Repeat(tt.letter, length))
			return rig.Fetchgate(t, "check", "--policy", rig.WriteFile(t, "policy.yml", text))
		}
		wantExit(t, check(tt.longest), 0)
		wantExit(t, check(tt.longest+1), 2, "policy.yml:2:")
	}
}
