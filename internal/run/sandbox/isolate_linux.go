package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// namespaces maps the user to itself. The stage then needs ambient
// capabilities, since exec drops those of any user but root.
func namespaces(spec Spec) (*syscall.SysProcAttr, error) {
	if spec.NoIsolate {
		return nil, nil
	}
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	attr := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: same(os.Geteuid()),
		GidMappings: same(os.Getegid()),
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_SETPCAP},
	}
	if spec.Files != nil {
		attr.Cloneflags |= unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
		attr.AmbientCaps = append(attr.AmbientCaps,
			unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_SYS_RESOURCE, unix.CAP_SYS_CHROOT, unix.CAP_DAC_OVERRIDE)
	}
	return attr, nil
}

// isolateNetwork finishes the network namespace from inside.
func isolateNetwork() error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raising loopback: %w", err)
	}
	if err := closeInheritedSockets(); err != nil {
		return fmt.Errorf("closing inherited sockets: %w", err)
	}
	return nil
}

// restrictThread gives up the means to change the namespaces, or to get round them.
func restrictThread(spec Spec) error {
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if _, err := installFilter(filterRules{allUnixSockets: spec.UnixSockets}); err != nil {
		return fmt.Errorf("installing the seccomp filter: %w", err)
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// dropCapabilities also empties the bounding set, from which root would regain them at exec.
func dropCapabilities() error {
	for c := uintptr(0); ; c++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && c > unix.CAP_NET_ADMIN { // past the last one
			break
		}
		if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

func remedy() string {
	return diagnose(func(name string) string {
		text, _ := os.ReadFile("/proc/" + name) // A setting that this kernel lacks is not the cause.
		return strings.TrimSpace(string(text))
	})
}

// diagnose names the fix for what forbids user namespaces here.
func diagnose(proc func(name string) string) string {
	for _, kind := range []string{"user", "net", "mnt", "pid", "ipc"} {
		if setting := "max_" + kind + "_namespaces"; proc("sys/user/"+setting) == "0" {
			return kind + " namespaces are turned off: run sudo sysctl -w user." + setting + "=15000"
		}
	}
	switch {
	case proc("sys/kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are only for root: run sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case strings.Contains(proc("self/status"), "Seccomp:\t2"):
		return "a container's default seccomp profile forbids user namespaces: start it with " +
			"--security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
			"--security-opt systempaths=unconfined, or use fetchgate as a sidecar"
	case proc("sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces, as on Ubuntu 24.04: " +
			"run sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0, " +
			"or give fetchgate an AppArmor profile that allows userns"
	}
	return "it needs unprivileged user namespaces, which a chroot, a container's seccomp profile, " +
		"AppArmor or user.max_user_namespaces can forbid"
}
