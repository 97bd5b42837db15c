package sandbox

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Direct holds the sockets that get what a command sends to any outside address.
type Direct struct {
	TLS       *net.TCPListener // port 443
	DNSStream *net.TCPListener
	DNS       *net.UDPConn
	// These raw sockets get the first packet of any other connection.
	TCP4, UDP4 *net.IPConn
	TCP6, UDP6 *net.IPConn // nil on a machine without IPv6
}

// directSockets returns none on a machine that cannot make them all. The command then has no
// route to any outside address.
func directSockets(spec Spec) []syscall.Conn {
	if spec.NoIsolate {
		return nil
	}
	sockets, err := openDirect()
	if err != nil {
		say("warning: a client that ignores HTTPS_PROXY will fail with no record, since this machine forbids a step: %w", err)
		closeAll(sockets)
		return nil
	}
	return sockets
}

// receiveDirect takes the stage's second message.
func (s *Sandbox) receiveDirect() error {
	files, err := receiveFiles(s.control)
	if err != nil || len(files) == 0 {
		return err
	}
	d := &Direct{}
	s.Direct = d
	errs := []error{
		adopt(&d.TLS, files[0], net.FileListener),
		adopt(&d.DNSStream, files[1], net.FileListener),
		adopt(&d.DNS, files[2], net.FilePacketConn),
	}
	raw := []**net.IPConn{&d.TCP4, &d.UDP4, &d.TCP6, &d.UDP6}
	for i, file := range files[len(errs):] {
		errs = append(errs, adopt(raw[i], file, net.FilePacketConn))
	}
	return errors.Join(errs...)
}

// adopt closes file, and stores the copy that open makes of it.
func adopt[Socket, Opened any](socket *Socket, file *os.File, open func(*os.File) (Opened, error)) error {
	defer file.Close()
	opened, err := open(file)
	if err == nil {
		*socket = any(opened).(Socket)
	}
	return err
}
