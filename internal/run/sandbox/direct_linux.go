package sandbox

import (
	"context"
	"encoding/binary"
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

// openDirect returns the sockets of a [Direct], in the order of its fields. The route comes last,
// since without one a connection fails at once, and nothing waits for an answer.
func openDirect() ([]syscall.Conn, error) {
	config := net.ListenConfig{Control: answerForAnyAddress}
	config.SetMultipathTCP(false)
	var sockets []syscall.Conn
	for _, address := range []string{anyTLS, anyDNS} {
		listener, err := config.Listen(context.Background(), "tcp", address)
		if err != nil {
			return sockets, err
		}
		sockets = append(sockets, listener.(*net.TCPListener))
	}
	dns, err := config.ListenPacket(context.Background(), "udp", anyDNS)
	if err != nil {
		return sockets, err
	}
	sockets = append(sockets, dns.(*net.UDPConn))

	raw4, err := rawSockets(unix.AF_INET)
	if err != nil {
		return sockets, err
	}
	raw6, err := rawSockets(unix.AF_INET6)
	if err == nil {
		_ = routeIPv6() // A machine may have no IPv6.
	}
	if err = routeIPv4(); err == nil {
		addHostnameAddresses()
	}
	return slices.Concat(sockets, raw4, raw6), err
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

// rawSockets returns one socket for TCP and one for UDP, which get a copy of each packet that starts
// a connection to an outside address. A packet socket could do for all, but closing one makes the
// kernel wait for every processor, which would delay the end of each run.
func rawSockets(family int) (sockets []syscall.Conn, err error) {
	for _, protocol := range []int{unix.IPPROTO_TCP, unix.IPPROTO_UDP} {
		fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol)
		if err == nil {
			sockets = append(sockets, os.NewFile(uintptr(fd), "raw"))
			filter := attemptFilter(family, protocol)
			err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER,
				&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
		}
		if err != nil {
			closeAll(sockets)
			return nil, fmt.Errorf("making a raw socket: %w", err)
		}
	}
	return sockets, nil
}

// attemptFilter passes a SYN or a datagram, unless it is for the namespace itself, for a
// multicast group, or for a port that is served.
func attemptFilter(family, protocol int) program {
	const (
		ipHeader        = 1<<32 - 0x100000 // SKF_NET_OFF
		ipv4Destination = 16
		ipv6Destination = 24
		destinationPort = 2 // in both protocols
		tcpFlags        = 13
		syn, ack        = 0x02, 0x10
		headerBytes     = 128
		broadcast       = 0xffffffff
	)
	ignore := end(0)
	firstWord := func(addr netip.Addr) uint32 { return binary.BigEndian.Uint32(addr.AsSlice()) }
	// The first word of an address tells loopback, the namespace's own and multicast apart from the rest.
	// An IPv6 socket is shown no IP header. For IPv4, the index register gets that header's length.
	outside := slices.Concat(load(ipHeader+ipv6Destination),
		on(0, ignore), on(firstWord(ownIPv6), ignore), when(unix.BPF_JGE, 0xff<<24, ignore))
	if family == unix.AF_INET {
		outside = slices.Concat(load(ipv4Destination),
			on(firstWord(ownIPv4), ignore), on(broadcast, ignore),
			mask(0xff<<24), on(127<<24, ignore), mask(0xf0<<24), on(224<<24, ignore),
			program{{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}})
	}
	field := func(size uint16, offset uint32) program {
		return program{{Code: unix.BPF_LD | size | unix.BPF_IND, K: offset}}
	}
	unserved := slices.Concat(outside, field(unix.BPF_H, destinationPort), on(dnsPort, ignore))
	if protocol == unix.IPPROTO_UDP {
		return slices.Concat(unserved, end(headerBytes))
	}
	return slices.Concat(unserved, on(tlsPort, ignore),
		field(unix.BPF_B, tcpFlags), mask(syn|ack), on(syn, end(headerBytes)), ignore)
}
