package proxy

import (
	"net"
	"time"
)

// A listener hands net/http clientConns that the server knows about.
type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	l.server.makeRoom()
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := l.server
	c := &clientConn{Conn: conn, server: s, client: conn.RemoteAddr().String(), since: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() {
		conn.Close()
		return nil, net.ErrClosed
	}
	s.conns[c] = struct{}{}
	return c, nil
}

func (s *Server) forget(c *clientConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}
