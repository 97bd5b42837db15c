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

// BenchmarkLargeFolder runs true in a folder of 100,000 files, which is walked once at the start
// and, if it is writable, once more at the end.
func BenchmarkLargeFolder(b *testing.B) {
	s := newWorkspace(b)
	const fill = `for folder in $(seq 10000); do
		mkdir "$folder"
		for file in 0 1 2 3 4 5 6 7 8 9; do : >"$folder/$file"; done
	done`
	new(runCost).add(s, "/bin/sh", "-ec", fill)
	var readOnly, writable runCost
	for b.Loop() {
		readOnly.add(s, s.wrap("--", "/bin/true")...)
		writable.add(s, s.wrap("--write", ".", "--", "/bin/true")...)
	}
	b.ReportMetric(readOnly.wall.Seconds()*1000/float64(b.N), "read-only-ms")
	b.ReportMetric(writable.wall.Seconds()*1000/float64(b.N), "writable-ms")
	b.ReportMetric(0, "ns/op")
}
