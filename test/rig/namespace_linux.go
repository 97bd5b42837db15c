package rig

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"
)

const (
	namespaceTest     = "RIG_NAMESPACE_TEST"
	namespaceBinaries = "RIG_NAMESPACE_BINARIES"
)

// InNamespace runs the test again, as root in a new network namespace that has
// only loopback. It reports true there, and false in the first run, which takes
// over the result:
//
//	if !rig.InNamespace(t, "fetchgate") {
//		return
//	}
//
// The named binaries are built first, while modules can still be downloaded.
// A user without root gets a user namespace too, in which 0 is the only uid.
func InNamespace(t *testing.T, binaries ...string) bool {
	t.Helper()
	if os.Getenv(namespaceTest) == t.Name() {
		raiseLoopback(t)
		for _, path := range filepath.SplitList(os.Getenv(namespaceBinaries)) {
			builds.byName.Store(filepath.Base(path), func() (string, error) { return path, nil })
		}
		return true
	}
	var paths []string
	for _, name := range binaries {
		paths = append(paths, Binary(t, name))
	}
	cmd := rerun(t)
	cmd.Env = append(os.Environ(), namespaceTest+"="+t.Name(), namespaceBinaries+"="+strings.Join(paths, ":"))
	var out buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		Unavailable(t, "cannot make a network namespace: "+err.Error())
	}
	err := cmd.Wait()
	// The prefix keeps go test from reading the child's results as its own.
	log := strings.ReplaceAll("\n"+strings.TrimSpace(out.String()), "\n", "\n| ")
	switch {
	case err == nil && strings.Contains(log, "--- SKIP: "+t.Name()+" ("):
		t.Skip(log)
	case err != nil || !strings.Contains(log, "--- PASS: "+t.Name()+" ("):
		t.Fatalf("the test did not pass in its namespace (%v):%s", err, log)
	}
	t.Log(log)
	return false
}

// rerun returns the command that runs only this test, in new namespaces.
func rerun(t *testing.T) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	assert.Must(t, err)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.Command(self, "-test.v", "-test.run="+pattern)
	if deadline, ok := t.Deadline(); ok {
		cmd.Args = append(cmd.Args, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	cmd.WaitDelay = Patience
	attr := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	cmd.SysProcAttr = attr
	return cmd
}

func raiseLoopback(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	assert.Must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 { // the test may go on to change the firewall
			t.Fatalf("this is no new network namespace: %s is up", i.Name)
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	assert.Must(t, err)
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	assert.Must(t, err)
	lo.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo); err != nil { // AppArmor may deny it
		Unavailable(t, "cannot raise loopback in a network namespace: "+err.Error())
	}
}
