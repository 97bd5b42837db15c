package deploy

import (
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// restrictFamilies does what systemd's RestrictAddressFamilies does, for the test's own
// thread and the programs that it starts. The thread ends with the test.
func restrictFamilies(t *testing.T, names ...string) {
	t.Helper()
	const (
		load          = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		skipIfEqual   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		firstArgument = 16 // its offset in seccomp_data
	)
	families := map[string]uint32{"AF_INET": unix.AF_INET, "AF_INET6": unix.AF_INET6, "AF_NETLINK": unix.AF_NETLINK}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	filter := []unix.SockFilter{
		{Code: load}, {Code: skipIfEqual, K: unix.SYS_SOCKET, Jt: 1}, allow, {Code: load, K: firstArgument},
	}
	for _, name := range names {
		filter = append(filter, unix.SockFilter{Code: skipIfEqual, K: families[name], Jf: 1}, allow)
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)})
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	runtime.LockOSThread()
	assert.Must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program)))
	assert.Equal(t, "seccomp", errno, 0)
}

func TestUnitAllowsTheSocketsThatServeNeeds(t *testing.T) {
	serve := rig.Options{PolicyFile: inRepo(t, "configs/packaging/policy.yml")}.ServeCmd(t)
	unit := rig.ReadFile(t, inRepo(t, "configs/packaging/fetchgate.service"))
	families := regexp.MustCompile(`(?m)^RestrictAddressFamilies=(.*)`).FindStringSubmatch(unit)[1]

	restrictFamilies(t, strings.Fields(families)...)
	rig.WantRefusal(t, rig.StartProxy(t, serve).Ask(t, rig.Connect("a.test:443")), 403, "not_allowlisted")

	// A unit of the operator's own may lack netlink.
	restrictFamilies(t, "AF_INET", "AF_INET6")
	failed := rig.Run(t, serve)
	assert.Equal(t, "status", failed.Code, 2)
	assert.Contains(t, "the message", failed.Stderr, "this machine's addresses", "AF_NETLINK")
}
