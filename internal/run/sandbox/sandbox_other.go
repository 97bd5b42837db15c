//go:build !linux

package sandbox

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

var errNoNamespaces = errors.New(runtime.GOOS + " has no network namespaces")

func namespaces(spec Spec) (*syscall.SysProcAttr, error) {
	if !spec.NoIsolate {
		return nil, cannotStart(spec, errNoNamespaces)
	}
	return nil, nil
}

func isolateNetwork() error { return errNoNamespaces }

func openDirect() ([]syscall.Conn, error) { return nil, errNoNamespaces }

func sharePort(_, _ string, _ syscall.RawConn) error { return nil }

func restrictThread(Spec) error { return errNoNamespaces }

func confine(Spec) (starter, error) { return nil, errNoNamespaces }

func sendMaker(int, Spec) error { return nil }

func makeSockets(*os.File) {}

func processOf(*os.File) *os.Process { return nil }

func remedy() string { return "use a Linux machine, or containers with fetchgate as a sidecar" }

func self() string {
	path, _ := os.Executable() // Starting "" fails with a clear error.
	return path
}

func dieWithParent() error { return nil }

func raise(sig syscall.Signal) {
	if sig != syscall.SIGINT {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		return
	}
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig)
	time.Sleep(together) // Another thread may take it.
}

// ForbidCoreDump does nothing here, where no command can be isolated from a secret.
func ForbidCoreDump() {}

func readStatus(*os.File) (syscall.WaitStatus, error) { return 0, errors.ErrUnsupported }

func reclaimTerminal() {}
