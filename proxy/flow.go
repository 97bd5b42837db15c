package proxy

import (
	"context"
	"maps"
	"slices"
	"strings"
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
	policy   *policy.Policy // in force when it began
	target   policy.Target
	rec      audit.Record
	started  time.Time
	up, down atomic.Int64

	mu     sync.Mutex
	stop   func() // interrupts it without blocking; nil once it has ended
	cutFor policy.Reason
	open   bool // it was allowed

	seated bool // guarded by server.mu

	// Only sweep uses these.
	seenBytes  int64
	quietSince time.Time
}

func (s *Server) begin(event audit.Event, c *clientConn) *flow {
	f := &flow{server: s, conn: c, policy: s.policy.Load(), started: time.Now(), stop: c.hangUp}
	f.rec = audit.New(event, f.policy)
	f.rec.Client = c.client
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flows[f] = struct{}{}
	return f
}

// admit parses a target from the wire and checks it against the lists.
func (f *flow) admit(raw string, parse func(string) (policy.Target, error)) (policy.Admitted, error) {
	t, err := parse(raw)
	if err == nil && hasUnicodeHost(raw) {
		t, err = policy.Target{}, &policy.Refusal{Reason: policy.InvalidTarget, Detail: "the host is not ASCII"}
	}
	f.target = t
	f.rec.SetTarget(t, raw)
	if err != nil {
		return policy.Admitted{}, err
	}
	admitted, err := f.policy.Admit(f.rec.Role, t)
	f.rec.SetAdmitted(admitted)
	return admitted, err
}

// hasUnicodeHost finds a name that the client should have converted itself.
// Converting it here could pick another host than the client means.
func hasUnicodeHost(raw string) bool {
	if _, rest, ok := strings.Cut(raw, "://"); ok {
		raw = rest
	}
	i := strings.IndexFunc(raw, func(r rune) bool { return r > '~' || r == '/' || r == '?' || r == '#' })
	return i >= 0 && raw[i] > '~'
}

// pin resolves the target, once, and vets the answer.
func (f *flow) pin(ctx context.Context, admitted policy.Admitted) (policy.Pinned, error) {
	if err := f.seat(); err != nil {
		return policy.Pinned{}, err
	}
	// A DNS query can carry data too, so none is sent while nothing can be logged.
	if err := f.server.log.Err(); err != nil {
		return policy.Pinned{}, auditFailure(err)
	}
	answer, err := f.server.cfg.Resolver.Lookup(ctx, admitted)
	if err != nil {
		return policy.Pinned{}, err
	}
	f.rec.Resolved = answer
	pinned, err := admitted.Pin(answer)
	if err == nil {
		f.rec.SetAdmitted(pinned.Admitted())
	}
	return pinned, err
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
		Host: r.Host, Port: r.Port, Method: r.Method, Path: r.Path, SNI: r.SNI, Status: status,
		BytesUp: f.up.Load(), BytesDown: f.down.Load(), DurationMS: time.Since(f.started).Milliseconds(),
		Policy: f.server.policy.Load().Hash(),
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
	f.unseat()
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
