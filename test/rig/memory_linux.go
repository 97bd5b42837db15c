package rig

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// ReportPeakMemory reports the most that the program has had resident.
func (p *Process) ReportPeakMemory(b *testing.B) {
	b.Helper()
	status := ReadFile(b, fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1])
	assert.Must(b, err)
	b.ReportMetric(float64(kib)*1024/1e6, "peak-resident-MB")
}
