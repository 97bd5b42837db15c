package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// This file is the wrapper's side of published ports. A socket keeps the network in which it
// was made, so the wrapper has unconnected ones made inside (publish_linux.go), and connects
// them itself. No descriptor ever passes inwards.

const (
	// FirstPublishable is the lowest port that a command, which has no capabilities, can count on
	// binding. The ports that stand in for DNS and HTTPS inside are below it too.
	FirstPublishable = 1024
	// dialTimeout ends the wait for a server whose queue of connections is full.
	dialTimeout = 10 * time.Second
)

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// listenOnLoopback returns for each port a listener on 127.0.0.1, and one on ::1 if there is IPv6.
func listenOnLoopback(ports []uint16) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, port := range ports {
		for _, ip := range loopbacks {
			ln, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, port)))
			// A port that is busy on ::1 alone must fail, since a browser tries that first.
			if ip.Is6() && (errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)) {
				continue
			}
			if err != nil {
				closeListeners(listeners)
				return nil, hint.Add(fmt.Errorf("--publish %d: %w", port, err),
					"stop the program that has this port, or have the command's server use another")
			}
			listeners = append(listeners, ln)
		}
	}
	return listeners, nil
}

func closeListeners(listeners []net.Listener) {
	for _, ln := range listeners {
		ln.Close()
	}
}

// listenBesidePublished is the stage's [listen]. It holds the published ports meanwhile, so that
// the kernel cannot pick one of them for the proxy.
func listenBesidePublished(spec Spec) ([]syscall.Conn, error) {
	held, err := listenOnLoopback(spec.Publish)
	if err != nil {
		return nil, err
	}
	defer closeListeners(held)
	return listen(spec.HostPorts)
}

// publish takes the published ports of the machine, once the stage has sent its listeners.
func (s *Sandbox) publish() error {
	if len(s.spec.Publish) == 0 {
		return nil
	}
	files, err := receiveFiles(s.control)
	if err != nil {
		return cannotStart(s.spec, err)
	}
	if len(files) == 0 {
		return s.readFailure()
	}
	if err := adopt(&s.maker, files[0], net.FileConn); err != nil {
		return err
	}
	s.Published, err = listenOnLoopback(s.spec.Publish)
	return err
}

// DialPublished connects to a published port of the command's 127.0.0.1, or else of its ::1.
// It may be called concurrently.
func (s *Sandbox) DialPublished(ctx context.Context, port uint16) (net.Conn, error) {
	sockets, err := s.askForSockets()
	if err != nil {
		return nil, err
	}
	for _, socket := range sockets {
		defer socket.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses := []unix.Sockaddr{
		&unix.SockaddrInet4{Addr: loopbacks[0].As4(), Port: int(port)},
		&unix.SockaddrInet6{Addr: loopbacks[1].As16(), Port: int(port)},
	}
	for i, address := range addresses[:min(len(sockets), len(addresses))] {
		conn, err := connectSocket(ctx, sockets[i], address)
		lacksIPv6 := errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.ENETUNREACH)
		if !errors.Is(err, unix.ECONNREFUSED) && !lacksIPv6 {
			return conn, err
		}
	}
	return nil, fmt.Errorf("the command has no server on this port: %w", unix.ECONNREFUSED)
}

// askForSockets returns an IPv4 socket, and then an IPv6 one if the kernel has those. All
// answers are alike, so it does not matter which of several callers gets which.
func (s *Sandbox) askForSockets() ([]*os.File, error) {
	const descriptorBytes = 4
	rights := make([]byte, unix.CmsgSpace(descriptorBytes*len(loopbacks)))
	length := 0
	_, err := s.maker.Write([]byte{0})
	if err == nil {
		_, length, _, _, err = s.maker.ReadMsgUnix(make([]byte, 1), rights)
	}
	if err != nil {
		return nil, errors.New("the command's network has gone")
	}
	sockets, err := filesIn(rights[:length])
	if err == nil && len(sockets) == 0 {
		err = errors.New("no descriptor is free for a socket")
	}
	return sockets, err
}

// connectSocket connects a socket that does not block. The caller must still close the file.
func connectSocket(ctx context.Context, socket *os.File, address unix.Sockaddr) (net.Conn, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })() // It fails only once closed.
	var result error
	// Asked again, connect says how the first call has ended.
	isOver := func(fd uintptr) bool {
		result = unix.Connect(int(fd), address)
		return !errors.Is(result, unix.EINPROGRESS) && !errors.Is(result, unix.EALREADY)
	}
	if raw.Write(isOver) != nil {
		return nil, fmt.Errorf("the command's server did not accept the connection: %w", ctx.Err())
	}
	if result != nil {
		return nil, os.NewSyscallError("connect", result)
	}
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	// With no server there, the kernel may pick that very port as the source, and so connect
	// the socket to itself. A reset frees the port at once.
	if conn.RemoteAddr() == nil || conn.LocalAddr().String() == conn.RemoteAddr().String() {
		if tcp, isTCP := conn.(*net.TCPConn); isTCP {
			_ = tcp.SetLinger(0) // It is closed either way.
		}
		conn.Close()
		return nil, unix.ECONNREFUSED
	}
	return conn, nil
}
