package proxy

import (
	"context"
	"net/http"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

// servePlain is the whole path of a request that came without CONNECT.
func (c *client) servePlain(w http.ResponseWriter, r *http.Request) {
	f := c.server.flows.Begin(audit.Request, &c.Client)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r = r.WithContext(ctx)
	interrupt := func(policy.Reason) {
		cancel()
		c.Socket.Close()
	}
	f.OnCut(interrupt)

	if err := f.JudgeRequest(r); err != nil {
		if isFailedLogin(err) && !c.mayLogInAgain(err) {
			w.Header().Set("Connection", "close")
		}
		f.Refuse(err).Serve(w, r)
		return
	}
	pool := c.server.dialer.NewPool(f.Role(), nil)
	defer pool.Release()
	f.OnCut(func(reason policy.Reason) {
		pool.Close()
		interrupt(reason)
	})
	route := forward.Route{Filters: c.server.filters, Pool: pool, Dialer: c.server.dialer}
	route.Forward(f, w, r)
}
