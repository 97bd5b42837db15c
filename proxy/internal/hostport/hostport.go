// Package hostport relays connections from a command's loopback to the same port of
// the machine's, or for a published port the other way, and records each one.
package hostport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

const (
	// maxConnections bounds the connections that are open at once, over all of a Server's ports.
	maxConnections = 256
	// acceptPause is the wait for a descriptor to become free.
	acceptPause = 50 * time.Millisecond
	// cutGrace is how long connections that were cut get to write their records.
	cutGrace = 3 * time.Second
)

// Config holds what the records need, and says which way connections go.
type Config struct {
	Log        *audit.Log
	Role       string
	PolicyHash string
	// DialCommand, if set, connects to the command's own server. The listeners are then the
	// machine's, for published ports.
	DialCommand func(ctx context.Context, port uint16) (net.Conn, error)
}

func (c Config) publishes() bool { return c.DialCommand != nil }

func (c Config) event() audit.Event {
	if c.publishes() {
		return audit.Publish
	}
	return audit.HostPort
}

// A Server relays the connections of some listeners.
type Server struct {
	cfg       Config
	listeners []*net.TCPListener
	running   sync.WaitGroup
	cutAll    context.CancelFunc

	mu   sync.Mutex
	open map[*connection]struct{}
}

// Start serves TCP listeners until Shutdown.
func Start(cfg Config, listeners []net.Listener) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{cfg: cfg, open: map[*connection]struct{}{}, cutAll: cancel}
	for _, listener := range listeners {
		tcp := listener.(*net.TCPListener)
		s.listeners = append(s.listeners, tcp)
		s.running.Go(func() { s.accept(ctx, tcp) })
	}
	return s
}

func (s *Server) accept(ctx context.Context, listener *net.TCPListener) {
	defer listener.Close()
	for s.acceptOne(ctx, listener) {
	}
	// The command may have connected, written and ended before its connection was accepted.
	for ctx.Err() == nil && !s.cfg.publishes() && relay.HasQueue(listener) {
		_ = listener.SetDeadline(time.Now().Add(cutGrace)) // It fails only once closed.
		s.acceptOne(ctx, listener)
	}
}

// acceptOne reports false if the listener's deadline has passed.
func (s *Server) acceptOne(ctx context.Context, listener *net.TCPListener) bool {
	client, err := listener.AcceptTCP()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	if err != nil {
		time.Sleep(acceptPause)
		return true
	}
	// A connection whose own address is unknown gets port 0, which no server has.
	local, _ := client.LocalAddr().(*net.TCPAddr)
	port := local.AddrPort().Port()
	c := &connection{cfg: s.cfg, client: client, id: audit.NewID(), port: port, started: time.Now()}
	if !s.add(c) {
		kind := "host"
		if s.cfg.publishes() {
			kind = "published"
		}
		detail := fmt.Sprintf("%d connections to %s ports are open already", maxConnections, kind)
		c.refuse(&policy.Refusal{Reason: policy.LimitExceeded, Detail: detail})
		return true
	}
	s.running.Go(func() {
		c.serve(ctx)
		s.remove(c)
	})
	return true
}

// add reports false if there is no room for another connection.
func (s *Server) add(c *connection) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) == maxConnections {
		return false
	}
	s.open[c] = struct{}{}
	return true
}

func (s *Server) remove(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, c)
}

// Uploading returns the host:port of each connection on which the command has sent bytes
// that the server has yet to take. If Shutdown cuts it, those bytes are lost. It is only for
// host ports, since a browser that has stopped reading must not hold up a run's end.
func (s *Server) Uploading() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var targets []string
	for c := range s.open {
		if c.up.HasPending(c.client) {
			targets = append(targets, fmt.Sprintf("localhost:%d", c.port))
		}
	}
	return targets
}

// Shutdown stops accepting, lets open connections finish until ctx ends, and cuts the
// rest. It fails only if their records cannot be written in time.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.cutAll()
	for _, listener := range s.listeners {
		_ = listener.SetDeadline(time.Now()) // It fails only once closed.
	}
	done := make(chan struct{})
	go func() {
		s.running.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		s.cutAll()
	}
	select {
	case <-done:
		return nil
	case <-time.After(cutGrace):
		return errors.New("the audit log is blocked, and a relayed port's records were not written")
	}
}
