package proxy

import (
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A flow is one tunnel or request, from its first byte to its last record. It
// ends in refuse, or in allow and then close.
type flow struct {
	server   *Server
	conn     *clientConn
	origin   net.Conn // of a tunnel
	tunnel   *flow    // the one that this request is in, if any
	rules    *rules   // in force when it began
	quota    *quota   // once it is charged
	opaque   bool     // a tunnel that is not inspected
	closing  string   // the detail of its close
	target   policy.Target
	rec      audit.Record
	started  time.Time
	up, down atomic.Int64

	mu     sync.Mutex
	stop   func() // interrupts it without blocking; nil once it has ended
	cutFor policy.Reason
	open   bool // it was allowed

	// Only sweep uses these.
	seenBytes  int64
	quietSince time.Time
}

func (s *Server) begin(event audit.Event, c *clientConn) *flow {
	f := &flow{server: s, conn: c, rules: s.rules.Load(), started: time.Now(), stop: c.hangUp}
	f.rec = audit.New(event, f.rules.Policy)
	f.rec.Client = c.client
	if c.inspection != nil {
		f.tunnel = c.inspection.flow
		f.rec.Tunnel, f.rec.Role = f.tunnel.rec.ID, f.tunnel.rec.Role
	} else if s.cfg.Role != nil {
		f.rec.Role = *s.cfg.Role
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flows[f] = struct{}{}
	return f
}

// allow writes the allow record. Nothing may be forwarded unless it succeeds.
func (f *flow) allow() error {
	if reason := f.cutReason(); reason != "" {
		return &policy.Refusal{Reason: reason}
	}
	if err := f.recheck(&f.rec); err != nil {
		return err
	}
	f.rec.Decide(nil)
	if err := f.server.log.Commit(&f.rec); err != nil {
		return auditFailure(err)
	}
	f.server.metrics.count(&f.rec)
	f.mu.Lock()
	f.open = true
	f.mu.Unlock()
	if f.recheck(new(audit.Record)) != nil { // a reload just now did not see it open
		f.cut(audit.Revoked)
	}
	return nil
}

// refuse ends the flow with its decision record, and returns what to tell the client.
func (f *flow) refuse(err error) refusal {
	if reason := f.cutReason(); reason != "" {
		err = &policy.Refusal{Reason: reason} // err is only the effect of the cut
	}
	f.rec.Decide(err)
	f.end(&f.rec)
	return newRefusal(&f.rec, err)
}

// close ends an allowed flow. status is the origin's, for a request.
func (f *flow) close(status int) {
	r := &f.rec
	f.end(&audit.Record{
		V: r.V, ID: r.ID, Event: audit.Close, Reason: f.cutReason(), Client: r.Client, Role: r.Role,
		Host: r.Host, Port: r.Port, Method: r.Method, Path: r.Path, SNI: r.SNI, Tunnel: r.Tunnel, Detail: f.closing, Status: status,
		BytesUp: f.up.Load(), BytesDown: f.down.Load(), DurationMS: time.Since(f.started).Milliseconds(),
		Policy: f.server.rules.Load().Hash(),
	})
}

func (f *flow) end(last *audit.Record) {
	f.mu.Lock()
	f.stop, f.open = nil, false
	f.mu.Unlock()
	s := f.server
	s.metrics.count(last)
	s.log.Note(last)
	s.mu.Lock()
	defer s.mu.Unlock()
	f.refund()
	s.metrics.retired.add(f)
	delete(s.flows, f)
}

// onCut replaces the way to interrupt the flow.
func (f *flow) onCut(stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stop = stop; f.cutFor != "" {
		stop()
	}
}

// cut interrupts the flow from any goroutine. The first reason stands.
func (f *flow) cut(reason policy.Reason) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stop != nil && f.cutFor == "" {
		f.cutFor = reason
		f.stop()
	}
}

func (f *flow) cutReason() policy.Reason {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cutFor == "" && f.tunnel != nil { // a request goes down with its tunnel
		return f.tunnel.cutReason()
	}
	return f.cutFor
}

func (f *flow) isOpen() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open
}

func (s *Server) openFlows() []*flow {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.flows))
}
