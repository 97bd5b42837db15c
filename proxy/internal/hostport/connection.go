package hostport

import (
	"context"
	"net"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// A connection is one that the command made to a host port, or the machine to a published one.
type connection struct {
	cfg     Config
	client  *net.TCPConn
	id      string
	port    uint16
	started time.Time
	up      relay.Counter // counts the command's bytes
}

// serve returns once the connection has its last record. The end of ctx cuts it.
func (c *connection) serve(ctx context.Context) {
	if err := c.cfg.Log.Err(); err != nil {
		c.refuse(flow.AuditFailure(err))
		return
	}
	server, err := c.dial(ctx)
	if err != nil {
		c.refuse(err)
		return
	}
	allowed := c.record(c.cfg.event())
	allowed.Pinned = server.Addr
	allowed.Decide(nil)
	if err := c.cfg.Log.Commit(allowed); err != nil {
		server.Conn.Close()
		c.refuse(flow.AuditFailure(err))
		return
	}
	c.cfg.Log.Note(c.relay(ctx, server.Conn))
}

func (c *connection) dial(ctx context.Context) (origin.Socket, error) {
	if !c.cfg.publishes() {
		return origin.DialLoopback(ctx, c.port)
	}
	conn, err := c.cfg.DialCommand(ctx, c.port)
	if err != nil {
		return origin.Socket{}, origin.ConnectFailed(err)
	}
	addr, _ := conn.RemoteAddr().(*net.TCPAddr) // One that is unknown is left out of the record.
	return origin.Socket{Conn: conn, Addr: addr.AddrPort()}, nil
}

// relay copies bytes until both ends are done, and returns the close record.
func (c *connection) relay(ctx context.Context, server net.Conn) *audit.Record {
	// As in every other record, up is what leaves the command.
	command, machine := net.Conn(c.client), server
	if c.cfg.publishes() {
		command, machine = machine, command
	}
	var down relay.Counter
	finished := make(chan struct{})
	cut := relay.Start(relay.Tunnel{
		Client:   command,
		Origin:   machine,
		Up:       relay.Direction{Counter: &c.up},
		Down:     relay.Direction{Counter: &down},
		Finished: func() { close(finished) },
	}, nil, nil)
	stopWatching := context.AfterFunc(ctx, cut)
	<-finished

	closed := c.record(audit.Close)
	wasCut := !stopWatching()
	if wasCut {
		closed.Reason = policy.Shutdown
	}
	closed.BytesUp = c.up.Load()
	closed.BytesDown = down.Load()
	closed.DurationMS = time.Since(c.started).Milliseconds()
	return closed
}

// refuse resets the connection, since a plain close would look like an empty answer.
func (c *connection) refuse(err error) {
	refused := c.record(c.cfg.event())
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
