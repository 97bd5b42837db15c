package rig

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
)

// Greeting is the page that an origin with no handler serves.
const Greeting = "hello from the origin\n"

// An Origin is an HTTPS server on 127.0.0.1 that speaks HTTP/1.1 and HTTP/2.
type Origin struct {
	Port int

	server *http.Server

	mu       sync.Mutex
	requests []*http.Request
}

// NewOrigin starts an origin. A nil handler serves [Greeting].
func NewOrigin(t testing.TB, config *tls.Config, handler http.HandlerFunc) *Origin {
	t.Helper()
	if handler == nil {
		handler = func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, Greeting) }
	}
	o := &Origin{}
	o.server = &http.Server{
		TLSConfig: config,
		ErrorLog:  log.New(io.Discard, "", 0), // tests break handshakes on purpose
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			o.mu.Lock()
			o.requests = append(o.requests, r.Clone(context.Background()))
			o.mu.Unlock()
			handler(w, r)
		}),
	}
	o.Port = o.Listen(t, "127.0.0.1:0")
	t.Cleanup(func() { o.server.Close() })
	return o
}

// Listen serves the origin on one more address, and returns its port.
func (o *Origin) Listen(t testing.TB, addr string) int {
	t.Helper()
	listener := Listen(t, addr)
	go func() { _ = o.server.ServeTLS(listener, "", "") }()
	return portOf(listener)
}

// Requests returns the heads of the requests so far.
func (o *Origin) Requests() []*http.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.requests)
}

// Listen listens on a loopback TCP address, which this machine may lack.
func Listen(t testing.TB, addr string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		Unavailable(t, err.Error())
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }
