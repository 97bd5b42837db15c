package grant

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// maxProbes is how many sockets are asked at once.
const maxProbes = 32

var errStranger = errors.New("the run is another user's")

// A run is one of the user's that is under way.
type run struct {
	name string // of its socket
	pid  int
	greeting
	fault error // why it has not greeted
}

// String describes the run on one line.
func (r run) String() string {
	if r.fault != nil {
		return safetext.Line(fmt.Sprintf("process %d: %v", r.pid, r.fault))
	}
	return safetext.Line(fmt.Sprintf("process %d, started %s in %s: %s",
		r.pid, r.Started.Local().Format(time.DateTime), safetext.ShellWord(r.Folder), r.Command))
}

// findRuns returns the user's runs. Those that do not greet are among them, and keep their place,
// since a command that stops its run could otherwise turn a grant towards another. For the same
// reason, isComplete is false if a socket was too busy to show whose it is.
func findRuns() (runs []run, isComplete bool, err error) {
	names, err := socketNames()
	if err != nil {
		return nil, false, hint.Add(fmt.Errorf("cannot look for runs: %w", err), "grants need Linux, with /proc")
	}
	isComplete = true
	var mu sync.Mutex
	var probes errgroup.Group
	probes.SetLimit(maxProbes)
	for _, name := range names {
		probes.Go(func() error {
			conn, r, err := reach(name)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				conn.Close()
				runs = append(runs, r)
			case errors.Is(err, syscall.EAGAIN):
				isComplete = false
			case !errors.Is(err, errStranger) && !errors.Is(err, syscall.ECONNREFUSED):
				return fmt.Errorf("cannot look for runs: %w", err)
			}
			return nil
		})
	}
	err = probes.Wait()
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.pid, b.pid) })
	return runs, isComplete, err
}

// socketNames returns the names in this network namespace that look like those of the user's runs.
func socketNames() ([]string, error) {
	table, err := os.ReadFile("/proc/self/net/unix")
	if err != nil {
		return nil, err
	}
	names := regexp.MustCompile(namePrefix()+`[A-Z2-7]{26,52}`).FindAllString(string(table), -1)
	slices.Sort(names)
	return slices.Compact(names), nil // Each connection repeats its listener's name.
}

// reach connects to a run of this user, and reads its greeting.
func reach(name string) (*net.UnixConn, run, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name}) //nolint:forbidigo // It does not leave the machine.
	if err != nil {
		return nil, run{}, err
	}
	r := run{name: name}
	if r.pid, err = ownPeer(conn); err != nil {
		conn.Close()
		return nil, run{}, err
	}
	if isStopped(r.pid) {
		r.fault = hint.New("the run is stopped", "continue it, as with fg, and try again")
		return conn, r, nil
	}
	// Setting a deadline fails only on a closed connection.
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	r.greeting, err = receive[greeting](conn)
	_ = conn.SetReadDeadline(time.Time{})
	switch {
	case err != nil:
		r.fault = hint.New("the run does not answer", "try again")
	case r.Refusal != nil:
		r.fault = r.Refusal.err()
	}
	return conn, r, nil
}

// isStopped only spares the wait for a greeting.
func isStopped(pid int) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status") // A hidden process is waited for.
	return regexp.MustCompile(`(?m)^State:\tT`).Match(status)
}
