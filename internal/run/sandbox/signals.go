package sandbox

import (
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGABRT, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
	syscall.SIGCONT, syscall.SIGXCPU, syscall.SIGVTALRM,
}

var stopping = []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}

// together is how far apart the wrapper and the witness may learn of one signal.
const together = 100 * time.Millisecond

// catchSignals must be called before the command starts, so that none is lost.
func (w *witness) catchSignals() {
	<-w.heard // The witness is ready, or gone.
	w.caught = make(chan os.Signal, 64)
	// Ignored ones are caught too: the command has inherited that, but may catch them.
	signal.Notify(w.caught, forwarded...)
}

type arrival struct {
	signal os.Signal
	at     time.Time
}

func (a arrival) isStop() bool { return slices.Contains(stopping, a.signal) }

// forward passes on the signals that the command has not had itself, until done is closed.
func (w *witness) forward(child *os.Process, done <-chan struct{}) {
	heard := w.heard
	heardAt := map[os.Signal]time.Time{}
	var pending []arrival
	for {
		var decide <-chan time.Time
		if len(pending) > 0 {
			decide = time.After(time.Until(pending[0].at.Add(together)))
		}
		select {
		case <-done:
			return
		case s, ok := <-heard:
			heardAt[s] = time.Now()
			if !ok {
				heard = nil
			}
		case s := <-w.caught:
			// SIGCONT cancels a pending stop, which would freeze the wrapper before it passed SIGCONT on.
			if s == syscall.SIGCONT {
				pending = slices.DeleteFunc(pending, arrival.isStop)
			}
			pending = append(pending, arrival{s, time.Now()})
		case <-decide:
			w.catchUp(heardAt)
			a := pending[0]
			pending = pending[1:]
			group, _ := syscall.Getpgid(child.Pid)
			hasIt := a.at.Sub(heardAt[a.signal]) < together && group == syscall.Getpgrp()
			// A stop signal from before the last stop would undo the "fg" that ended it.
			stale := a.isStop() && a.at.UnixNano() < w.resumed.Load()
			if !hasIt && !stale {
				_ = child.Signal(a.signal) // It may have just ended.
			}
		}
	}
}

// stopWith stops the wrapper along with the command, and returns once it has been continued.
func (w *witness) stopWith(command int, sig syscall.Signal) {
	// The witness continues the wrapper once the command is no longer stopped. Otherwise,
	// continuing only the command would leave its proxy frozen.
	fmt.Fprintln(w.orders, command)
	w.resumed.Store(math.MaxInt64)
	raise(sig)
	w.resumed.Store(time.Now().Add(together / 4).UnixNano())
}

// CatchEndingSignals sends c the signals that would end this process. One that was ignored
// from the start stays so, for the command to inherit.
func CatchEndingSignals(c chan<- os.Signal) {
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT} {
		if !signal.Ignored(s) {
			signal.Notify(c, s)
		}
	}
}
