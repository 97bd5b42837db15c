package flow

import (
	"context"
	"maps"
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
	Lookup  func(context.Context, policy.Admitted) (policy.Answer, error)
	Observe func(*audit.Record) // sees each record that a flow writes
	// LookupHint, if set, is added to the cause of a failed lookup that a parent could explain.
	LookupHint string
	// Mask removes what must not be logged from text that a client or an origin chose.
	Mask func(string) string
	// Via is the URL of the parent proxy, without its login, or "".
	Via string
	// StandIn, if set, returns the name for which an address stands in, or "" if that is not known.
	StandIn func(netip.Addr) (name string, isStandIn bool)
}

// A Table holds the flows that have not ended, and the rules in force.
type Table struct {
	Config
	flood   flood
	rules   atomic.Pointer[Rules]
	offer   atomic.Pointer[func(policy.Grant)] // See [Table.OfferGrants].
	fetches *semaphore.Weighted                // held in part by each open fetch, and wholly by a pause

	mu            sync.Mutex
	flows         map[*Flow]struct{}
	ended         Totals
	awaitingHello map[*Flow]time.Time
	lastEviction  map[*quota.Usage]eviction // by role; nil stands for all roles
}

// NewTable returns an empty Table. Call SetRules before any flow begins.
func NewTable(c Config) *Table {
	return &Table{
		Config:        c,
		flows:         map[*Flow]struct{}{},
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
		if f.State() == Open {
			f.cutIfRevoked()
		}
	}
}

// Begin starts the flow of a tunnel, or of a request outside one.
func (t *Table) Begin(event audit.Event, client *Client) *Flow {
	return t.start(&Flow{event: event, client: client, identity: t.Rules().Logins.Anonymous()})
}

// BeginInside starts the flow of a request inside a tunnel.
func (t *Table) BeginInside(tunnel *Flow) *Flow {
	return t.start(&Flow{event: audit.Request, client: tunnel.client, identity: tunnel.identity, tunnel: tunnel})
}

func (t *Table) start(f *Flow) *Flow {
	f.table = t
	f.id = audit.NewID()
	f.started = time.Now()
	f.rules = t.Rules()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flows[f] = struct{}{}
	return f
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
		if f.event == audit.Connect && f.State() == Open {
			sum.OpenTunnels++
		}
	}
	return sum
}

func (t *Totals) addBytes(f *Flow) {
	if f.InTunnel() {
		return // Its tunnel counts the same bytes.
	}
	t.BytesUp += f.Up.Load()
	t.BytesDown += f.Down.Load()
}

// Uploading returns the host:port of each open tunnel whose client has sent bytes that
// are still to be passed on.
func (t *Table) Uploading() []string {
	var targets []string
	for _, f := range t.all() {
		if f.event == audit.Connect && f.State() == Open && f.Up.HasPending(f.client.Socket) {
			targets = append(targets, f.target.Authority())
		}
	}
	return targets
}
