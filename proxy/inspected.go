package proxy

import (
	"context"
	"errors"
	"net/http"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// openPool connects a tunnel that is to be inspected to its origin.
func (t *tunnel) openPool(ctx context.Context) (err error) {
	t.pool = t.client.server.dialer.NewPool(t.flow.Usage)
	t.flow.OnCut(func(policy.Reason) {
		// The pool goes first, since the end of the client's connection would release it.
		t.pool.Close()
		t.client.Socket.Close()
	})
	if !t.flow.IsResolved() {
		return nil // The first request that passes will connect.
	}
	t.flow.Addr, err = t.pool.Open(ctx, t.flow.Pinned())
	return err
}

// inspect ends the client's TLS, of which received is the start, and serves what is inside.
func (t *tunnel) inspect(received []byte) {
	conn, err := t.decrypt(received)
	if err != nil {
		return // The tunnel's close record has the cause.
	}
	// A host with links is always reached over HTTP/1.1, as its fetches are.
	if httpconn.IsHTTP2(conn) && !t.flow.Admitted().AnyEntryHasLinks() {
		t.pool.OfferHTTP2()
	}
	t.client.server.http.ServeTunnel(conn, t)
}

// ServeHTTP serves a request inside an inspected tunnel.
func (t *tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f := t.client.server.flows.BeginInside(t.flow)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r = r.WithContext(ctx)
	f.OnCut(func(reason policy.Reason) {
		if r.ProtoMajor == 1 {
			t.flow.Cut(reason)
		} else {
			httpconn.ResetStream(w)
		}
		cancel()
	})

	x := forward.NewExchange(f, w, r, t.pool)
	defer x.Finish()
	err := t.client.server.serveRequest(f, x, r)
	if errors.Is(err, quota.ErrUploadLimit) {
		// A retry needs a new connection. In HTTP/2, this header becomes a GOAWAY.
		w.Header().Set("Connection", "close")
	}
	x.End(err)
}

func (t *tunnel) ServeUnread(unread httpconn.Unread) []byte {
	server := t.client.server
	return server.flows.BeginInside(t.flow).RefuseUnread(unread, server.draining.Load())
}

func (t *tunnel) Flooded() { t.flow.Cut(policy.LimitExceeded) }
