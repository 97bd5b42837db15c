package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"time"
)

const maxResponseHeadBytes = 1 << 20

// An originConn is a connection to a vetted address, for a transport.
type originConn struct {
	net.Conn
	addr   netip.AddrPort
	life   context.Context // ends when it is closed
	cancel context.CancelFunc
}

func newOriginConn(conn net.Conn, addr netip.AddrPort) *originConn {
	keepAlive(conn) // sweep knows only the origins of tunnels
	life, cancel := context.WithCancel(context.Background())
	return &originConn{conn, addr, life, cancel}
}

func (c *originConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}

// newTransport speaks verified TLS over the connections that dial makes. It
// has no proxy, follows no redirect and leaves compression alone.
func (s *Server) newTransport(http2 bool, dial func() (*originConn, error)) *http.Transport {
	return &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := dial()
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    s.cfg.DialTimeout,
		ForceAttemptHTTP2:      http2,
		MaxConnsPerHost:        maxOriginConns,
		MaxIdleConnsPerHost:    maxOriginConns,
		DisableCompression:     true,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: maxResponseHeadBytes,
	}
}

func isCertificateError(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}
