package proxy

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
)

// A client serves one connection to the proxy. It sends each request down the
// path of a tunnel, or of a request without CONNECT.
type client struct {
	flow.Client
	server       *Server
	conn         *httpconn.Conn
	failedLogins int
}

func (s *Server) newClient(conn *httpconn.Conn) *client {
	addr := conn.RemoteAddr().String()
	from, _ := netip.ParseAddrPort(addr) // An embedder's listener need not be TCP.
	return &client{
		Client: flow.Client{Socket: conn.Conn, Addr: addr, IP: from.Addr()},
		server: s,
		conn:   conn,
	}
}

func (c *client) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		c.serveConnect(w, r)
	} else {
		c.servePlain(w, r)
	}
}

// servePlain serves a request that came without CONNECT.
func (c *client) servePlain(w http.ResponseWriter, r *http.Request) {
	f := c.server.flows.Begin(audit.Request, &c.Client)
	pool := c.server.dialer.NewPool(nil)
	defer pool.Release()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r = r.WithContext(ctx)
	f.OnCut(func(policy.Reason) {
		pool.Close()
		cancel()
		c.Socket.Close()
	})

	x := forward.NewExchange(f, w, r, pool)
	defer x.Finish()
	err := c.server.serveRequest(f, x, r)
	if isFailedLogin(err) && !c.mayLogInAgain() {
		w.Header().Set("Connection", "close")
	}
	x.End(err)
}

func (c *client) ServeUnread(unread httpconn.Unread) []byte {
	event := audit.Request
	if unread.Method == http.MethodConnect {
		event = audit.Connect
	}
	return c.server.flows.Begin(event, &c.Client).RefuseUnread(unread, c.server.draining.Load())
}

// maxFailedLogins keeps a client that cannot log in from holding a connection for ever.
const maxFailedLogins = 3

func isFailedLogin(err error) bool {
	return err != nil && policy.RefusalIn(err).Reason == policy.AuthRequired
}

// mayLogInAgain counts a failed login, and reports whether the connection stays open for
// another. git logs in on the connection that got the 407.
func (c *client) mayLogInAgain() bool {
	c.failedLogins++
	return c.failedLogins < maxFailedLogins
}
