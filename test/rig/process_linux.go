package rig

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"
)

// Limit lowers a soft resource limit of the running program, until restore is called.
func (p *Process) Limit(t testing.TB, resource, value int) (restore func()) {
	t.Helper()
	var old unix.Rlimit
	pid := p.cmd.Process.Pid
	assert.Must(t, unix.Prlimit(pid, resource, nil, &old))
	assert.Must(t, unix.Prlimit(pid, resource, &unix.Rlimit{Cur: uint64(value), Max: old.Max}, nil))
	return func() { assert.Must(t, unix.Prlimit(pid, resource, &old, nil)) }
}

// ReportPeakMemory reports the most that the program has had resident.
func (p *Process) ReportPeakMemory(b *testing.B) {
	b.Helper()
	status := ReadFile(b, fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1])
	assert.Must(b, err)
	b.ReportMetric(float64(kib)*1024/1e6, "peak-resident-MB")
}
