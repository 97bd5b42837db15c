package run

import (
	"os/exec"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A runCost adds up the time of several runs. CPU time varies less on a busy machine.
type runCost struct{ wall, cpu time.Duration }

func (c *runCost) add(s *workspace, argv ...string) {
	argv = s.asUser(argv...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	start := time.Now()
	assert.Must(s.t, cmd.Run())
	c.wall += time.Since(start)
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// BenchmarkOverhead runs true alone, under run with --confine=false, and confined, in turns.
func BenchmarkOverhead(b *testing.B) {
	s := newWorkspace(b)
	const program = "/bin/true"
	var bare, wrapped, confined runCost
	for b.Loop() {
		bare.add(s, program)
		wrapped.add(s, s.wrap("--confine=false", "--", program)...)
		confined.add(s, s.wrap("--", program)...)
	}
	for unit, total := range map[string]time.Duration{
		"bare-ms":              bare.wall,
		"run-ms":               wrapped.wall,
		"added-ms":             wrapped.wall - bare.wall,
		"confine-added-ms":     confined.wall - wrapped.wall,
		"confine-added-cpu-ms": confined.cpu - wrapped.cpu,
	} {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
	}
	b.ReportMetric(0, "ns/op")
}
