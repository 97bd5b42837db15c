package flow

import (
	"context"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/login"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// Rules are a policy with the logins of its roles. They do not change.
type Rules struct {
	Policy *policy.Policy
	Logins login.Logins
}

// Config holds what flows need from the rest of the proxy.
type Config struct {
	Log     *audit.Log
	Quotas  *quota.Table
	Lookup  func(context.Context, policy.Admitted) ([]netip.Addr, error)
	Observe func(*audit.Record) // sees each record that a flow writes
	// Screen may refuse a request ahead of the policy's checks on it.
	Screen func(*Flow, *http.Request) error
	// Mask removes what must not be logged from text that a client or an origin chose.
	Mask func(string) string
	// Via is the URL of the parent proxy, without its login, or "".
	Via string
}

// A Table holds the flows that have not ended, and the rules in force.
type Table struct {
	log     *audit.Log
	quotas  *quota.Table
	lookup  func(context.Context, policy.Admitted) ([]netip.Addr, error)
	observe func(*audit.Record)
	screen  func(*Flow, *http.Request) error
	mask    func(string) string
	via     string
	flood   *flood
	rules   atomic.Pointer[Rules]
	fetches *semaphore.Weighted // held in part by each open fetch, and wholly by a pause

	mu            sync.Mutex
	flows         map[*Flow]struct{}
	ended         Totals
	awaitingHello map[*Flow]time.Time
	lastEviction  map[*quota.Usage]eviction // by role; nil stands for all roles
}

// NewTable returns an empty Table. Call SetRules before any flow begins.
func NewTable(c Config) *Table {
	return &Table{
		log:           c.Log,
		quotas:        c.Quotas,
		lookup:        c.Lookup,
		observe:       c.Observe,
		screen:        c.Screen,
		mask:          c.Mask,
		flows:         map[*Flow]struct{}{},
		via:           c.Via,
		flood:         newFlood(),
		fetches:       semaphore.NewWeighted(allFetches),
		awaitingHello: map[*Flow]time.Time{},
		lastEviction:  map[*quota.Usage]eviction{},
	}
}

// Rules returns the rules in force, or nil before there are any.
func (t *Table) Rules() *Rules { return t.rules.Load() }

// SetRules puts rules in force, and cuts the open flows that they refuse. A flow
// that is not open yet is judged under them when it is about to be allowed.
func (t *Table) SetRules(rules *Rules) {
	t.rules.Store(rules)
	for _, f := range t.all() {
		if f.isOpen() {
			f.cutIfRevoked()
		}
	}
}

// Begin starts the flow of a tunnel, or of a request outside one.
func (t *Table) Begin(event audit.Event, client *Client) *Flow {
	f := t.newFlow(event, client)
	f.identity = f.rules.Logins.Anonymous()
	t.add(f)
	return f
}

// BeginInside starts the flow of a request inside a tunnel.
func (t *Table) BeginInside(tunnel *Flow) *Flow {
	f := t.newFlow(audit.Request, tunnel.client)
	f.tunnel = tunnel
	f.identity = tunnel.identity
	t.add(f)
	return f
}

func (t *Table) newFlow(event audit.Event, client *Client) *Flow {
	return &Flow{
		table:   t,
		id:      audit.NewID(),
		event:   event,
		client:  client,
		started: time.Now(),
		rules:   t.rules.Load(),
	}
}

func (t *Table) add(f *Flow) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flows[f] = struct{}{}
}

func (t *Table) remove(f *Flow) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended.addBytes(f)
	delete(t.flows, f)
}

func (t *Table) all() []*Flow {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.flows))
}

// Len returns the number of flows that have not ended.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.flows)
}

// CutAll cuts every flow.
func (t *Table) CutAll(reason policy.Reason) {
	for _, f := range t.all() {
		f.Cut(reason)
	}
}

// An activity is a flow's byte count as CutIdle last saw it.
type activity struct {
	bytes      int64
	quietSince time.Time // zero until the flow has been seen once
}

// CutIdle cuts the open flows that have moved no byte for timeout. One goroutine
// calls it now and then, which spares the relay a clock and a timer for each read.
func (t *Table) CutIdle(timeout time.Duration) {
	now := time.Now()
	for _, f := range t.all() {
		if !f.canIdle() {
			continue // Setting a flow up has its own timeouts.
		}
		isNew := f.activity.quietSince.IsZero()
		if isNew {
			// Most tunnels end before they get here, and are spared these calls.
			relay.KeepAlive(f.client.Socket)
			relay.KeepAlive(f.origin)
		}
		bytes := f.Up.Load() + f.Down.Load()
		if isNew || bytes != f.activity.bytes {
			f.activity = activity{bytes: bytes, quietSince: now}
		} else if now.Sub(f.activity.quietSince) >= timeout {
			f.Cut(audit.Idle)
		}
	}
}

// Totals are what all flows add up to.
type Totals struct {
	OpenTunnels int64
	BytesUp     int64
	BytesDown   int64
}

// Totals sums the flows when it is asked, so that long tunnels show at once and
// the relay pays nothing.
func (t *Table) Totals() Totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := t.ended
	for f := range t.flows {
		sum.addBytes(f)
		if f.event == audit.Connect && f.isOpen() {
			sum.OpenTunnels++
		}
	}
	return sum
}

func (t *Totals) addBytes(f *Flow) {
	if f.tunnel != nil {
		return // Its tunnel counts the same bytes.
	}
	t.BytesUp += f.Up.Load()
	t.BytesDown += f.Down.Load()
}
