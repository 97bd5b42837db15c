package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file makes the sockets that get what a command sends without the proxy. Every outside
// address is routed to loopback, which is the namespace's only interface, so no packet leaves.

const (
	dnsPort = 53
	tlsPort = 443
)

var (
	anyDNS = fmt.Sprint(":", dnsPort)
	anyTLS = fmt.Sprint(":", tlsPort)
)

// openDirect returns the sockets of a [Direct], in the order of its fields.
func openDirect() ([]syscall.Conn, error) {
	config := net.ListenConfig{Control: answerForAnyAddress}
	config.SetMultipathTCP(false)
	var sockets []syscall.Conn
	var errs []error
	keep := func(socket any, err error) {
		if err == nil {
			sockets = append(sockets, socket.(syscall.Conn))
		}
		errs = append(errs, err)
	}
	ctx := context.Background()
	keep(config.Listen(ctx, "tcp", anyTLS))
	keep(config.Listen(ctx, "tcp", anyDNS))
	keep(config.ListenPacket(ctx, "udp", anyDNS))
	keep(rawSocket(unix.AF_INET, unix.IPPROTO_TCP))
	keep(rawSocket(unix.AF_INET, unix.IPPROTO_UDP))
	// The routes come last. Without them a connection fails at once, and nothing waits for an answer.
	if errors.Join(errs...) == nil && routeIPv6() == nil { // A machine may have no IPv6.
		keep(rawSocket(unix.AF_INET6, unix.IPPROTO_TCP))
		keep(rawSocket(unix.AF_INET6, unix.IPPROTO_UDP))
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return sockets, errs[i]
	}
	return sockets, routeIPv4()
}

// answerForAnyAddress lets a socket send from an address that is not the namespace's own.
func answerForAnyAddress(network, address string, socket syscall.RawConn) error {
	return errors.Join(sharePort(network, address, socket), turnOn(socket, unix.SOL_IP, unix.IP_TRANSPARENT))
}

// sharePort lets a host port have the loopback address of a port that is served on all others.
// The command cannot join in, as it may bind no port below 1024.
func sharePort(_, address string, socket syscall.RawConn) error {
	if !strings.HasSuffix(address, anyDNS) && !strings.HasSuffix(address, anyTLS) {
		return nil
	}
	return turnOn(socket, unix.SOL_SOCKET, unix.SO_REUSEPORT)
}

func turnOn(socket syscall.RawConn, level, option int) (err error) {
	closed := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, option, 1) })
	return errors.Join(closed, os.NewSyscallError("setsockopt", err))
}

// rawSocket returns a socket that gets a copy of each packet which starts a connection to an
// outside address. A packet socket could watch both protocols, but closing one takes 10 ms or more.
func rawSocket(family, protocol int) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return nil, fmt.Errorf("making a raw socket: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "raw")
	filter := attemptFilter(family, protocol)
	err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER,
		&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("filtering a raw socket: %w", err)
	}
	return socket, nil
}

// attemptFilter passes a SYN or a datagram, unless it is for the namespace itself, for a
// multicast group, or for a port that is served.
func attemptFilter(family, protocol int) program {
	const (
		ipHeader    = 1<<32 - 0x100000 // SKF_NET_OFF
		destination = 2                // the offset of the port, in both protocols
		tcpFlags    = 13
		syn, ack    = 0x02, 0x10
		headerBytes = 128
	)
	ignore := end(0)
	firstWord := func(addr netip.Addr) uint32 {
		b := addr.AsSlice()
		return uint32(b[0])<<24 | uint32(b[1])<<16 | uint32(b[2])<<8 | uint32(b[3])
	}
	// An IPv6 socket is shown no IP header. For IPv4, the index register gets that header's length.
	outside := slices.Concat(load(ipHeader+24),
		on(0, ignore), on(firstWord(ownIPv6), ignore), when(unix.BPF_JGE, 0xff<<24, ignore))
	if family == unix.AF_INET {
		outside = slices.Concat(load(16),
			on(firstWord(ownIPv4), ignore), when(unix.BPF_JGE, 224<<24, ignore), mask(0xff<<24), on(127<<24, ignore),
			program{{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}})
	}
	field := func(size uint16, offset uint32) program {
		return program{{Code: unix.BPF_LD | size | unix.BPF_IND, K: offset}}
	}
	unserved := slices.Concat(outside, field(unix.BPF_H, destination), on(dnsPort, ignore))
	if protocol == unix.IPPROTO_UDP {
		return slices.Concat(unserved, end(headerBytes))
	}
	return slices.Concat(unserved, on(tlsPort, ignore),
		field(unix.BPF_B, tcpFlags), mask(syn|ack), on(syn, end(headerBytes)), ignore)
}
