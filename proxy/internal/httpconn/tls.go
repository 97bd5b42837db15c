package httpconn

import (
	"crypto/tls"
	"errors"
	"io"
)

// A handshakeError is what Read returns if the TLS handshake fails.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

// plaintextAnswer goes to a client that speaks HTTP to a TLS listener.
const plaintextAnswer = "HTTP/1.1 400 This proxy needs TLS: use https:// in HTTPS_PROXY\r\n" +
	"Content-Length: 0\r\nConnection: close\r\n\r\n"

// A TLSConn is a TLS connection to a client or a parent proxy. Its Close never blocks.
type TLSConn struct{ *tls.Conn }

// Read completes the handshake first, if need be.
func (c TLSConn) Read(p []byte) (int, error) {
	err := c.Handshake()
	if err == nil {
		return c.Conn.Read(p)
	}
	if errors.Is(err, io.EOF) {
		return 0, err // A probe of the port does this.
	}
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		_, _ = io.WriteString(notTLS.Conn, plaintextAnswer) // A client that has left needs no answer.
		_ = notTLS.Conn.Close()
	}
	return 0, handshakeError{err}
}

// Close closes the socket. tls.Conn's own could wait five seconds to send close_notify.
func (c TLSConn) Close() error { return c.NetConn().Close() }

// CloseWrite half-closes both TLS and the socket.
func (c TLSConn) CloseWrite() error {
	err := c.Conn.CloseWrite()
	if half, ok := c.NetConn().(interface{ CloseWrite() error }); ok && err == nil {
		return half.CloseWrite()
	}
	return err
}
