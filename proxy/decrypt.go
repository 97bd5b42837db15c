package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

// A decrypter answers clients' handshakes with certificates from one CA.
type decrypter struct {
	minter  *ca.Minter
	timeout time.Duration // for a handshake
}

// decrypt completes the handshake of an allowed tunnel, whose client has sent
// first on socket. The tunnel ends when the result is closed: release is called,
// and then the flow is closed. If the handshake fails, that has already happened.
func (d decrypter) decrypt(
	tunnel *flow.Flow, socket net.Conn, first []byte, release func(),
) (*tls.Conn, error) {
	under := &tunnelConn{Conn: socket, tunnel: tunnel, unread: bytes.Clone(first), release: release}
	leaf, err := d.minter.Leaf(tunnel.Admitted())
	if err != nil {
		under.end(flow.Outcome{Failure: err})
		return nil, err
	}
	conn := tls.Server(under, &tls.Config{
		Certificates:           []tls.Certificate{*leaf},
		NextProtos:             []string{"h2", "http/1.1", "http/1.0"},
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true,
		// Small records at the start would each take a system call.
		DynamicRecordSizingDisabled: true,
	})
	// Setting a deadline fails only on a closed connection, and then so does the handshake.
	_ = conn.SetDeadline(time.Now().Add(d.timeout))
	if err := conn.Handshake(); err != nil {
		under.end(flow.Outcome{Failure: handshakeFailure(err)})
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return conn, nil
}

// handshakeFailure explains a failed handshake. Some clients that reject the
// certificate send an alert, and others only hang up.
func handshakeFailure(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return flow.ClientClosed("the rest of its TLS handshake", err)
	}
	detail := "the TLS handshake failed, perhaps as the client does not trust the CA: "
	return &policy.Refusal{Reason: policy.ClientTLSFailed, Detail: detail + err.Error()}
}

// A tunnelConn is the client's connection under the proxy's own TLS. It counts
// the tunnel's bytes, and closing it ends the tunnel.
type tunnelConn struct {
	net.Conn
	tunnel  *flow.Flow
	unread  []byte // the ClientHello, which the proxy has read once already
	release func()
	ended   sync.Once
}

func (c *tunnelConn) Read(p []byte) (n int, err error) {
	if len(c.unread) > 0 {
		n = copy(p, c.unread)
		c.unread = c.unread[n:]
		if len(c.unread) == 0 {
			c.unread = nil // An empty slice would keep the hello in memory.
		}
	} else {
		n, err = c.Conn.Read(p)
	}
	c.tunnel.Up.Add(int64(n))
	return n, err
}

func (c *tunnelConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.tunnel.Down.Add(int64(n))
	return n, err
}

func (c *tunnelConn) Close() error {
	c.end(flow.Outcome{})
	return nil
}

func (c *tunnelConn) end(outcome flow.Outcome) {
	c.ended.Do(func() {
		c.release()
		c.tunnel.Close(outcome)
	})
}
