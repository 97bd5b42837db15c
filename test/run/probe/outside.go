//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func become(argv []string) { must(syscall.Exec(argv[0], argv, os.Environ())) }

// asUser takes UID COMMAND. Like a shell's job, the command leads a process group.
func asUser(args []string) {
	if id, _ := strconv.Atoi(args[0]); id != os.Geteuid() {
		must(errors.Join(syscall.Setgroups(nil), syscall.Setgid(id), syscall.Setuid(id)))
	}
	if syscall.Getpgrp() != os.Getpid() {
		must(syscall.Setpgid(0, 0))
	}
	become(args[1:])
}

// inNamespace takes UID COMMAND, and runs it under that uid in new user and mount namespaces.
func inNamespace(args []string) {
	id, _ := strconv.Atoi(args[0])
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		Pdeathsig:   unix.SIGKILL,
	}
	must(cmd.Start())
	_ = cmd.Wait() // the status is passed on
	os.Exit(cmd.ProcessState.ExitCode())
}

// withResolver takes FILE COMMAND, and makes the file resolv.conf. It belongs after inNamespace.
func withResolver(args []string) {
	if err := unix.Mount(args[0], "/etc/resolv.conf", "", unix.MS_BIND, ""); !errors.Is(err, unix.ENOENT) {
		must(err)
	}
	must(unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	become(args[1:])
}

// withoutNamespaces refuses new user namespaces as a container's seccomp profile does.
func withoutNamespaces(argv []string) {
	const load, jump = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K
	code := []unix.SockFilter{
		{Code: load, K: 0},
		{Code: jump | unix.BPF_JEQ, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: 16},
		{Code: jump | unix.BPF_JSET, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	prog := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&prog))); errno != 0 {
		panic(errno)
	}
	become(argv)
}
