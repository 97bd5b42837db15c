package run

import (
	"os/exec"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// BenchmarkOverhead runs true with and without fetchgate run, in turns.
func BenchmarkOverhead(b *testing.B) {
	s := newScene(b)
	program := "/bin/true"
	measure := func(argv ...string) time.Duration {
		argv = s.asUser(argv...)
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = s.dir, s.env
		start := time.Now()
		assert.Must(b, cmd.Run())
		return time.Since(start)
	}
	var bare, wrapped time.Duration
	for b.Loop() {
		bare += measure(program)
		wrapped += measure(s.wrap("--", program)...)
	}
	for unit, total := range map[string]time.Duration{"bare-ms": bare, "run-ms": wrapped, "added-ms": wrapped - bare} {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
	}
	b.ReportMetric(0, "ns/op")
}
