package sandbox

import (
	"encoding/binary"
	"math"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A kernel without x32 gives the filter's answer by itself, so the filter runs in an interpreter.
func TestFilterRefusesX32Calls(t *testing.T) {
	var code []bpf.Instruction
	for _, i := range filter(unix.AUDIT_ARCH_X86_64, filterRules{allUnixSockets: true}) {
		code = append(code, bpf.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K}.Disassemble())
	}
	vm, err := bpf.NewVM(code)
	if err != nil {
		t.Fatal(err)
	}
	for call, want := range map[uint32]int{
		unix.SYS_GETPID:            unix.SECCOMP_RET_ALLOW,
		x32Calls | unix.SYS_SOCKET: unix.SECCOMP_RET_ERRNO | int(unix.ENOSYS),
	} {
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data[callNumber:], call) // the interpreter loads in network order
		binary.BigEndian.PutUint32(data[architecture:], unix.AUDIT_ARCH_X86_64)
		if got, err := vm.Run(data); got != want || err != nil {
			t.Errorf("call %#x: got %#x, %v, want %#x", call, got, err, want)
		}
	}
}

// A longer jump would wrap round, and land in the middle of another branch.
func TestLongestFilterFitsItsJumps(t *testing.T) {
	longest := filter(unix.AUDIT_ARCH_X86_64, filterRules{confined: true, supervised: true, noCgroups: true})
	if len(longest) > math.MaxUint8 {
		t.Errorf("the filter has %d instructions", len(longest))
	}
}
