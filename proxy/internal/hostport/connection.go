package hostport

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// A connection is one that the command made to a host port.
type connection struct {
	cfg     Config
	client  *net.TCPConn
	id      string
	port    uint16
	started time.Time

	// These count the command's bytes before and after they are written to the server.
	taken     atomic.Int64
	delivered atomic.Int64
}

func newConnection(cfg Config, client *net.TCPConn) *connection {
	// The zero address has port 0, which no server has.
	local, _ := netip.ParseAddrPort(client.LocalAddr().String())
	return &connection{
		cfg:     cfg,
		client:  client,
		id:      audit.NewID(),
		port:    local.Port(),
		started: time.Now(),
	}
}

// serve returns once the connection has its last record. The end of ctx cuts it.
func (c *connection) serve(ctx context.Context) {
	if err := c.cfg.Log.Err(); err != nil {
		c.refuse(auditFailure(err))
		return
	}
	origin, err := origin.DialLoopback(ctx, c.port)
	if err != nil {
		c.refuse(err)
		return
	}
	allowed := c.record(audit.HostPort)
	allowed.Pinned = origin.Addr
	allowed.Decide(nil)
	if err := c.cfg.Log.Commit(allowed); err != nil {
		origin.Conn.Close()
		c.refuse(auditFailure(err))
		return
	}
	c.cfg.Log.Note(c.relay(ctx, origin.Conn))
}

// relay copies bytes until both ends are done, and returns the close record.
func (c *connection) relay(ctx context.Context, origin net.Conn) *audit.Record {
	var down atomic.Int64
	finished := make(chan struct{})
	cut := relay.Start(relay.Tunnel{
		Client:   c.client,
		Origin:   origin,
		Up:       relay.Direction{Count: &c.delivered, Limit: c},
		Down:     relay.Direction{Count: &down},
		Finished: func() { close(finished) },
	}, nil, nil)
	stopWatching := context.AfterFunc(ctx, cut)
	<-finished

	closed := c.record(audit.Close)
	wasCut := !stopWatching()
	if wasCut {
		closed.Reason = policy.Shutdown
	}
	closed.BytesUp = c.delivered.Load()
	closed.BytesDown = down.Load()
	closed.DurationMS = time.Since(c.started).Milliseconds()
	return closed
}

// CountUpload implements [relay.Limit]. A host port has no limit.
func (c *connection) CountUpload(n int) bool {
	c.taken.Add(int64(n))
	return true
}

// holdsUpload reports whether the command has sent bytes that are still to be passed on.
func (c *connection) holdsUpload() bool {
	return c.taken.Load() > c.delivered.Load() || relay.HasUnread(c.client)
}

// refuse resets the connection, since a plain close would look like an empty answer.
func (c *connection) refuse(err error) {
	refused := c.record(audit.HostPort)
	refused.Decide(err)
	c.cfg.Log.Note(refused)
	_ = c.client.SetLinger(0) // It is closed either way.
	c.client.Close()
}

func (c *connection) record(event audit.Event) *audit.Record {
	return &audit.Record{
		V:      audit.Version,
		ID:     c.id,
		Event:  event,
		Client: c.client.RemoteAddr().String(),
		Role:   c.cfg.Role,
		Host:   "localhost",
		Port:   c.port,
		Policy: c.cfg.PolicyHash,
	}
}

func auditFailure(err error) error {
	return &policy.Refusal{Reason: policy.AuditFailure, Detail: err.Error()}
}
