package run

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/run/trust"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// A caFolder holds the files with which a command trusts its run's CA.
type caFolder struct {
	path    string
	trust   *trust.Installation // what it holds
	signals chan os.Signal
	// mu is held while the folder is made or removed, and for good after an early signal.
	mu sync.Mutex
}

func (f *caFolder) create() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.signals = make(chan os.Signal, 1)
	sandbox.CatchEndingSignals(f.signals)
	go f.removeOnSignal()
	f.path, err = os.MkdirTemp(tempFolder(), "fetchgate-ca-")
	if err != nil {
		return hint.Add(fmt.Errorf("cannot make a folder for this run's CA: %w", err),
			"set TMPDIR to a folder that you can write to")
	}
	return nil
}

const defaultTempFolder = "/tmp"

// tempFolder returns the real path of TMPDIR, unless that cannot be used or trusted.
func tempFolder() string {
	r, err := safepath.Resolve(os.TempDir())
	if err != nil || r.Planted() != nil || !file.IsFolder(r.Real) || unix.Access(r.Real, unix.W_OK) != nil {
		return defaultTempFolder
	}
	return r.Real
}

// removeOnSignal lets a signal end the program, but only once the folder is gone.
func (f *caFolder) removeOnSignal() {
	s, signalled := <-f.signals
	if !signalled {
		return
	}
	f.mu.Lock()
	// Files may still be arriving.
	err := os.RemoveAll(f.path)
	for errors.Is(err, syscall.ENOTEMPTY) {
		err = os.RemoveAll(f.path)
	}
	signal.Reset(s)
	_ = syscall.Kill(os.Getpid(), s.(syscall.Signal)) // A process may always signal itself.
}

// releaseSignals must be called once the sandbox catches signals for the command.
func (f *caFolder) releaseSignals() {
	f.mu.Lock()
	defer f.mu.Unlock()
	signal.Stop(f.signals)
	close(f.signals)
}

func (f *caFolder) remove() {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = os.RemoveAll(f.path) // The command's status matters more than a folder of certificates.
}
