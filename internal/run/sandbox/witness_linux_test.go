package sandbox

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestMain(m *testing.M) {
	Reenter()
	os.Exit(m.Run())
}

// A witness that is continued takes the signal and the echo at once, on different threads.
func TestCatchUpMissesNoSignal(t *testing.T) {
	w, err := startWitness()
	assert.Must(t, err)
	defer w.stop()
	<-w.heard
	witness := w.cmd.Process
	missed := 0
	for range 300 {
		assert.Must(t, witness.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(witness.Pid, nil, syscall.WUNTRACED, nil)
		assert.Must(t, err)
		assert.Must(t, witness.Signal(syscall.SIGINT))
		time.AfterFunc(time.Millisecond, func() { _ = witness.Signal(syscall.SIGCONT) })
		heardAt := map[os.Signal]time.Time{}
		w.catchUp(heardAt)
		if heardAt[syscall.SIGINT].IsZero() {
			missed++
			for s := range w.heard {
				if s == syscall.SIGINT {
					break
				}
			}
		}
	}
	assert.Equal(t, "signals that were missed", missed, 0)
}
