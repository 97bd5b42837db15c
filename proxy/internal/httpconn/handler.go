package httpconn

import (
	"errors"
	"net/http"
)

// A Handler gets every request of one connection, each in exactly one call.
type Handler interface {
	// ServeHTTP gets a request whose target is in RequestURI, as it was sent. Its URL
	// field means nothing, since origins take targets that net/url cannot parse.
	http.Handler
	// ServeUnread gets a request that could not be read. It returns the bytes with
	// which to answer over HTTP/1, or nil to say nothing.
	ServeUnread(Unread) []byte
}

// A TunnelHandler is the Handler of a connection inside a tunnel.
type TunnelHandler interface {
	Handler
	// Flooded reports that the client has sent too many requests that cannot be
	// read. It must close the socket.
	Flooded()
}

// ErrMalformedBody is what reading a request's body gives if its framing or length is
// wrong. Any other error means that the client has left or was cut off.
var ErrMalformedBody = errors.New("the request's body is malformed")

// An Unread describes a request that reached no handler.
type Unread struct {
	Fault   Fault
	Method  string // empty if it is not known
	Target  string // as it was sent, so it may hold a credential; empty if it is not known
	ReadErr error  // from the connection's last read
}

// A Fault is why a request could not be read.
type Fault int

// The faults.
const (
	Incomplete Fault = iota
	FailedHandshake
	HeadTooLarge
	MalformedHTTP1
	MalformedHTTP2
	// Withdrawn is an HTTP/2 request that the client cancelled before it was handled.
	Withdrawn
	// NeverStarted is one that net/http turned away, or still held when the connection ended.
	NeverStarted
)
