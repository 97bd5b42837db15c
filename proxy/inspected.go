package proxy

import (
	"context"
	"errors"
	"net/http"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// An inspection serves the requests inside one tunnel.
type inspection struct {
	server *Server
	tunnel *flow.Flow
	pool   *origin.Pool
}

// openPool connects a tunnel that is to be inspected to its origin.
func (t *tunnel) openPool(ctx context.Context) error {
	pool := t.client.server.dialer.NewPool(t.flow.Usage())
	t.pool = pool
	t.flow.OnCut(func(policy.Reason) {
		// The pool goes first, since the end of the client's connection would release it.
		pool.Close()
		t.client.Socket.Close()
	})
	if !t.flow.IsResolved() {
		return nil // The first request that passes will connect.
	}
	addr, err := pool.Open(ctx, t.flow.Pinned())
	t.flow.SetAddr(addr)
	return err
}

// inspect ends the client's TLS, of which received is the start, and serves what is inside.
func (t *tunnel) inspect(received []byte) {
	server := t.client.server
	pool := t.pool
	conn, err := server.decrypter.decrypt(t.flow, t.client.Socket, received, func() {
		pool.Release()
		t.client.conn.Close()
	})
	if err != nil {
		return // The tunnel's close record has the cause.
	}
	// A host with links is always reached over HTTP/1.1, as its fetches are.
	if httpconn.IsHTTP2(conn) && !t.flow.Admitted().AnyEntryHasLinks() {
		pool.OfferHTTP2()
	}
	server.http.ServeTunnel(conn, &inspection{server: server, tunnel: t.flow, pool: pool})
}

// ServeHTTP serves a request inside an inspected tunnel.
func (i *inspection) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f := i.server.flows.BeginInside(i.tunnel)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r = r.WithContext(ctx)
	f.OnCut(func(reason policy.Reason) {
		if r.ProtoMajor == 1 {
			i.tunnel.Cut(reason)
		} else {
			httpconn.ResetStream(w)
		}
		cancel()
	})

	x := forward.NewExchange(f, w, r, i.pool)
	defer x.Finish()
	err := i.server.serveRequest(f, x, r)
	if errors.Is(err, quota.ErrUploadLimit) {
		// A retry needs a new connection. In HTTP/2, this header becomes a GOAWAY.
		w.Header().Set("Connection", "close")
	}
	x.End(err)
}

func (i *inspection) ServeUnread(unread httpconn.Unread) []byte {
	return i.server.flows.BeginInside(i.tunnel).RefuseUnread(unread, i.server.draining.Load())
}

func (i *inspection) Flooded() { i.tunnel.Cut(policy.LimitExceeded) }
