package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

// decrypt completes the handshake of an allowed tunnel, whose client has sent received.
// Closing the result ends the tunnel. If the handshake fails, that has already happened.
func (t *tunnel) decrypt(received []byte) (*tls.Conn, error) {
	server := t.client.server
	source := io.MultiReader(bytes.NewReader(bytes.Clone(received)), t.client.Socket)
	under := &tunnelConn{Conn: t.client.Socket, source: source, tunnel: t}
	leaf, err := server.minter.Leaf(t.flow.Admitted())
	if err != nil {
		under.end(err)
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
	_ = conn.SetDeadline(time.Now().Add(server.cfg.HeaderTimeout))
	if err := conn.Handshake(); err != nil {
		under.end(handshakeFailure(err))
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
	detail := "the TLS handshake failed, perhaps as the client does not trust the CA, " +
		"or pins a certificate and needs inspect: false: "
	return &policy.Refusal{Reason: policy.ClientTLSFailed, Detail: detail + err.Error()}
}

// A tunnelConn is the client's connection under the proxy's own TLS. It counts
// the tunnel's bytes, and closing it ends the tunnel.
type tunnelConn struct {
	net.Conn
	source io.Reader // It starts with the ClientHello, which the proxy has read once already.
	tunnel *tunnel
	ended  sync.Once
}

func (c *tunnelConn) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.tunnel.flow.Up.Add(int64(n))
	return n, err
}

func (c *tunnelConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.tunnel.flow.Down.Add(int64(n))
	return n, err
}

func (c *tunnelConn) Close() error {
	c.end(nil)
	return nil
}

func (c *tunnelConn) end(failure error) {
	c.ended.Do(func() {
		c.tunnel.pool.Release()
		c.tunnel.client.conn.Close()
		c.tunnel.flow.Close(flow.Outcome{Failure: failure})
	})
}
