package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/hello"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// A tunnel is a CONNECT or a direct TLS connection, with the two connections that it owns. If it
// is inspected, it is also the [httpconn.TunnelHandler] of the requests inside it.
type tunnel struct {
	client   *client
	flow     *flow.Flow
	origin   origin.Socket // if it is relayed
	pool     *origin.Pool  // if it is inspected
	isDirect bool          // The client sent no CONNECT, and takes the proxy for the origin.
}

// serveConnect checks a CONNECT's login and form, before its connection becomes a tunnel.
func (c *client) serveConnect(w http.ResponseWriter, r *http.Request) {
	f := c.server.flows.Begin(audit.Connect, &c.Client)
	if err := f.ReadConnect(r); err != nil {
		if !isFailedLogin(err) || !c.mayLogInAgain() {
			w.Header().Set("Connection", "close")
		}
		f.Refuse(err).Serve(w, r)
		return
	}
	t := &tunnel{client: c, flow: f}
	t.serve(c.hijack(w, r))
}

// serve is the whole path of a tunnel. early is what the client has sent, besides a CONNECT.
func (t *tunnel) serve(early []byte) {
	ctx, cancel := context.WithCancel(t.client.server.ctx)
	defer cancel()
	stopWatching := httpconn.WatchClient(t.client.Socket, early, cancel)
	err := t.reachOrigin(ctx)
	early = stopWatching()
	if err != nil {
		t.refuse(err)
		return
	}

	buf := relay.GetBuffer()
	defer relay.PutBuffer(buf)
	received, helloSize, err := t.receiveHello(append(buf[:0], early...))
	if err == nil {
		err = t.flow.Allow()
	}
	if err != nil {
		// The client has had its 200, so closing is the only answer left.
		t.flow.Refuse(err)
		t.close()
		return
	}

	if t.flow.Inspected() {
		t.inspect(received)
	} else {
		t.relay(received[:helloSize], received[helloSize:])
	}
}

// reachOrigin judges the target, and connects to it.
func (t *tunnel) reachOrigin(ctx context.Context) error {
	if err := t.flow.Admit(); err != nil {
		return err
	}
	if err := t.flow.Charge(); err != nil {
		return err
	}
	if t.flow.MayResolveEarly() {
		if err := t.flow.ResolveAndPin(ctx); err != nil {
			return err
		}
	}
	var err error
	if t.flow.Inspected() {
		err = t.openPool(ctx)
	} else {
		err = t.dial(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return flow.ClientClosed("the dial", nil)
	}
	return err
}

func (t *tunnel) dial(ctx context.Context) error {
	socket, err := t.client.server.dialer.Dial(ctx, t.flow.Pinned())
	if err != nil {
		return err
	}
	t.origin = socket
	t.flow.Addr = socket.Addr
	t.flow.SetOrigin(socket.Conn)
	return nil
}

// refuse ends a tunnel whose client still waits for its first answer.
func (t *tunnel) refuse(err error) {
	answer := t.flow.Refuse(err).Bytes()
	if t.isDirect {
		answer = alertFor(err)
	}
	t.client.conn.WriteLast(answer)
	t.close()
}

// close ends a tunnel that has been refused.
func (t *tunnel) close() {
	if t.origin.Conn != nil {
		t.origin.Conn.Close()
	}
	if t.pool != nil {
		t.pool.Close()
	}
	t.client.conn.Close()
}

// receiveHello answers the CONNECT and checks the ClientHello. It returns all
// that the client has sent, of which the hello is the first size bytes.
func (t *tunnel) receiveHello(early []byte) (received []byte, size int, err error) {
	if !t.isDirect {
		if _, err := io.WriteString(t.client.Socket, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
			return nil, 0, flow.ClientClosed("the ClientHello", err)
		}
	}
	t.flow.AwaitHello(true)
	received, h, err := t.client.receiveHello(early)
	t.flow.AwaitHello(false)
	if err != nil {
		return nil, 0, err
	}
	return received, h.Size, t.flow.CheckHello(h)
}

// receiveHello reads until early has a whole ClientHello.
func (c *client) receiveHello(early []byte) ([]byte, hello.Hello, error) {
	// Setting a deadline fails only on a closed connection, and then so does the read.
	_ = c.Socket.SetReadDeadline(time.Now().Add(c.server.cfg.HeaderTimeout))
	received, h, err := hello.Receive(c.Socket, early)
	_ = c.Socket.SetReadDeadline(time.Time{})

	if _, malformed := errors.AsType[hello.MalformedError](err); malformed {
		return nil, h, &policy.Refusal{Reason: policy.NotTLS, Detail: err.Error()}
	}
	if err != nil {
		return nil, h, flow.ClientClosed("the ClientHello", err)
	}
	return received, h, nil
}

// relay carries the tunnel's bytes unread, except that a second ClientHello must
// name the same host as the first.
func (t *tunnel) relay(checked, unchecked []byte) {
	guard := hello.NewGuard(t.flow.CheckHello)
	screenUp := func(chunk []byte) ([]byte, bool, error) {
		passed, done, err := guard.FromClient(chunk)
		if err != nil {
			t.flow.Cut(policy.SNIMismatch)
		}
		return passed, done, err
	}
	screenDown := func(chunk []byte) ([]byte, bool, error) {
		return chunk, guard.FromServer(chunk), nil
	}
	stop := relay.Start(relay.Tunnel{
		Poller: t.client.server.poller,
		Client: t.client.Socket,
		Origin: t.origin.Conn,
		Up:     relay.Direction{Counter: &t.flow.Up, Screen: screenUp, Limit: t.flow.CountUpload},
		Down:   relay.Direction{Counter: &t.flow.Down, Screen: screenDown, Ended: guard.ServerGone},
		Finished: func() {
			t.client.conn.Close()
			t.flow.Close(flow.Outcome{})
		},
	}, checked, unchecked)
	t.flow.OnCut(func(policy.Reason) { stop() })
}
