package sandbox

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A witness is a process that only reports the signals it gets. The command
// shares the wrapper's process group, as it must for pipelines and terminals to
// work, so a signal to the group, such as Ctrl-C, reaches it by itself. One to
// the wrapper alone must be passed on, and only a bystander can tell the two apart.
type witness struct {
	cmd    *exec.Cmd
	orders io.WriteCloser
	heard  chan syscall.Signal // 0 means ready; closed when it is gone
	caught chan os.Signal      // what the wrapper itself gets

	resumed atomic.Int64 // when the wrapper last came out of a stop, in Unix nanoseconds
}

func startWitness() (*witness, error) {
	w := &witness{
		cmd:   &exec.Cmd{Path: self(), Args: []string{witnessName}, Env: []string{}},
		heard: make(chan syscall.Signal, 64),
	}
	reports, err := w.cmd.StdoutPipe()
	if err == nil {
		w.orders, err = w.cmd.StdinPipe()
	}
	if err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start a helper process: %w", err)
	}
	go func() {
		defer close(w.heard)
		r := bufio.NewReader(reports)
		for {
			number, err := r.ReadByte()
			if err != nil {
				return
			}
			select {
			case w.heard <- syscall.Signal(number):
			default:
			}
		}
	}()
	return w, nil
}

func (w *witness) stop() {
	_ = w.cmd.Process.Kill() // It may have gone already.
	_ = w.cmd.Wait()
}

// echo has a higher number than any forwarded signal on Linux, so it is taken after them.
const echo = syscall.SIGIO

// catchUp notes all that the witness has had so far. On a busy machine it may
// not have run yet, and its silence would get a signal delivered twice.
func (w *witness) catchUp(heardAt map[os.Signal]time.Time) {
	giveUp := time.Now().Add(2 * time.Second) // Someone may have stopped it.
	w.awaitEcho(heardAt, giveUp)
	// One thread can report the echo while another, which has taken an earlier signal, still
	// waits for a processor. Once that one has slept, a second echo cannot overtake it.
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", w.cmd.Process.Pid))
	for _, statFile := range threads {
		for isBusy(statFile) && time.Now().Before(giveUp) {
			time.Sleep(time.Millisecond)
		}
	}
	w.awaitEcho(heardAt, giveUp)
}

// awaitEcho sends the witness an echo, and notes what it reports before that.
func (w *witness) awaitEcho(heardAt map[os.Signal]time.Time, giveUp time.Time) {
	_ = w.cmd.Process.Signal(echo) // If it is gone, heard is closed.
	late := time.After(time.Until(giveUp))
	for {
		select {
		case s, ok := <-w.heard:
			if !ok || s == echo {
				return
			}
			heardAt[s] = time.Now()
		case <-late:
			return
		}
	}
}

// stateIn returns the letter for the state in a stat file of /proc, or "" if there is no such file.
func stateIn(statFile string) string {
	stat, _ := os.ReadFile(statFile)
	afterName := string(stat[bytes.LastIndexByte(stat, ')')+1:])
	state, _, _ := strings.Cut(strings.TrimSpace(afterName), " ")
	return state
}

// isBusy reports whether a thread is running, or waiting for a processor or a disk.
func isBusy(statFile string) bool {
	state := stateIn(statFile)
	return state == "R" || state == "D"
}

func stopped(pid int) bool { return stateIn(fmt.Sprintf("/proc/%d/stat", pid)) == "T" }

// watch is the witness's own side. It ends when the wrapper does.
func watch() {
	wrapper := os.Getppid()
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, append(forwarded, echo)...)
	signals <- syscall.Signal(0)
	go func() {
		for s := range signals {
			_, _ = os.Stdout.Write([]byte{byte(s.(syscall.Signal))}) // It fails only if the wrapper is gone.
		}
	}()
	for {
		var pid int
		if _, err := fmt.Scanln(&pid); err != nil {
			return
		}
		const pause = 100 * time.Millisecond
		time.Sleep(pause)
		for stopped(pid) {
			time.Sleep(pause)
		}
		if stopped(wrapper) {
			_ = syscall.Kill(wrapper, syscall.SIGCONT)
		}
	}
}
