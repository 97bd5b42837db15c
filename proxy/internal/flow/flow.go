// Package flow holds the state of each tunnel and request, from its first byte to its last
// audit record. Decisions are made from that state, and records are derived from it.
//
// Package proxy calls the steps of a [Flow] in their order: those that read what the client
// asks for (target.go), those that judge it (judge.go), and those that end it (flow.go).
package flow

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/login"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// A Client is one TCP connection to the proxy, which may carry several flows.
type Client struct {
	Socket           net.Conn
	Addr             string
	IP               netip.Addr   // zero if it did not come over IP
	challengeCounted atomic.Bool  // A 407 for a missing login was counted, and not logged.
	uploaded         atomic.Int64 // counted against the upload limit
}

// A Flow is one tunnel or request. It ends in Refuse, or in Allow and then Close.
//
// One goroutine sets a flow up. After Allow, others may read it. Cut and the byte
// counts are safe for concurrent use at all times.
type Flow struct {
	// Up and Down count the bytes from and to the client.
	Up, Down relay.Counter
	// Usage is that of the flow's role. It is nil until Charge has succeeded.
	Usage *quota.Usage
	// Addr is where the flow is connected. Whoever connects it sets this before Allow.
	Addr netip.AddrPort

	table   *Table
	id      string
	event   audit.Event
	client  *Client
	tunnel  *Flow // the one that this request is in, if any
	started time.Time

	// These fields hold what the client asked for.
	identity   login.Identity
	lacksLogin bool // One was required, and the client gave none.
	target     policy.Target
	unparsed   string          // the target's text, if that named no host
	request    *policy.Request // nil for a tunnel, and for a request that was not read
	unread     bool            // Not even the head could be read.
	ech        bool            // The ClientHello has an encrypted part.
	wrongSNI   string
	secret     string // the name of the one that it uses or leaks

	// These fields hold what was decided.
	opaque bool     // It is a tunnel that is not inspected.
	origin net.Conn // of a tunnel

	mu        sync.Mutex
	state     State
	rules     *Rules // A reload replaces them and the verdict, so that old policies are freed.
	verdict   policy.Verdict
	resolved  policy.Answer       // Its addresses are nil until the name has been looked up
	interrupt func(policy.Reason) // If it is nil, a cut closes the flow's sockets.
	cutFor    policy.Reason

	stopFetch      context.CancelCauseFunc // nil unless the request has become a fetch
	clientReleased bool                    // Nothing that befalls the client concerns it any more.

	mayIdle  atomic.Bool // The idle timeout applies. Setting a flow up has its own timeouts.
	activity activity    // Only Table.CutIdle uses it.
}

// A State says which records a flow has.
type State uint8

// The states.
const (
	Undecided State = iota
	Open            // It has been allowed.
	Ended           // It has its last record.
)

// Target returns the destination, which is zero until it has been parsed.
func (f *Flow) Target() policy.Target { return f.target }

// Role returns the client's role.
func (f *Flow) Role() string { return f.identity.Role }

// SetSecret notes the name of the secret that a request uses, lacks or leaks.
func (f *Flow) SetSecret(name string) { f.secret = name }

// Pinned returns the proof that the flow's addresses have passed. It is zero until
// the name has been looked up.
func (f *Flow) Pinned() policy.Pinned {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.verdict.Pinned
}

// Admitted returns the entries that admit the flow so far.
func (f *Flow) Admitted() policy.Admitted {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.verdict.Admitted
}

// Policy returns the policy under which the flow was last judged.
func (f *Flow) Policy() *policy.Policy {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.rules.Policy
}

// InTunnel reports whether the flow is a request inside a tunnel.
func (f *Flow) InTunnel() bool { return f.tunnel != nil }

// ID returns the id of the flow's records.
func (f *Flow) ID() string { return f.id }

// Inspected reports whether a tunnel that has been judged must be decrypted.
func (f *Flow) Inspected() bool { return !f.opaque }

// State returns how far the flow has come.
func (f *Flow) State() State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// SetOrigin gives a tunnel its connection to the origin, which a cut then closes.
func (f *Flow) SetOrigin(conn net.Conn) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.origin = conn
	if f.cutFor != "" {
		conn.Close()
	}
}

// Allow writes the allow record. Nothing may be forwarded unless it succeeds.
func (f *Flow) Allow() error {
	// A client can bring a cut about, and the origin of a fetch must not see that.
	if err := f.cutOr(nil); err != nil && !f.IsFetch() {
		return err
	}
	if err := f.adoptCurrentRules(); err != nil {
		return err
	}
	record := f.decisionRecord(nil)
	if err := f.table.Log.Commit(record); err != nil {
		return AuditFailure(err)
	}
	f.table.Observe(record)
	f.setState(Open)
	f.WatchForIdle()
	// A reload during the write passed this flow over, as it was not open yet.
	f.cutIfRevoked()
	return nil
}

// Refuse ends the flow with its decision record, and returns what to tell the client.
func (f *Flow) Refuse(err error) ErrorResponse {
	err = f.cutOr(err)
	f.end(f.decisionRecord(err))
	return f.ErrorResponse(err)
}

// Redirect ends a request that the proxy answers itself, by sending the client to url.
func (f *Flow) Redirect(url string) {
	record := f.decisionRecord(nil)
	record.Decision = policy.Redirected
	withoutQuery, _, _ := strings.Cut(url, "?")
	record.Detail = "the client was sent to the known URL " + withoutQuery
	f.end(f.masked(record))
}

// An Outcome is how an allowed flow ended.
type Outcome struct {
	Status  int   // the origin's, for a request
	Failure error // what stopped it, if anything did; a cut takes precedence
}

// Close ends an allowed flow with its close record.
func (f *Flow) Close(outcome Outcome) { f.end(f.closeRecord(outcome)) }

func (f *Flow) end(last *audit.Record) {
	f.setState(Ended)
	f.table.Observe(last)
	f.logOrCount(last)
	if f.Usage != nil && !f.InTunnel() {
		f.Usage.CloseConnection()
	}
	f.table.remove(f)
}

func (f *Flow) setState(s State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state = s
}
