package flow

import (
	"sync"

	"golang.org/x/time/rate"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// This file keeps clients that never get as far as a request from filling the log.

const (
	// Failed logins and handshakes are logged one by one up to this rate.
	floodBurst     = 100
	floodPerSecond = 1
	maxFloodKinds  = 1024
	// maxDirectKinds is how many hosts and ports one report names for clients that ignore the proxy.
	maxDirectKinds = 64
)

// A floodKind is what the records that are counted together have in common.
type floodKind struct {
	decision policy.Decision
	reason   policy.Reason
	role     string
	host     string // empty unless the policy admitted it, or the record is a direct one
	port     uint16
	isDirect bool
	detail   string // of a direct record
}

// A flood counts the records that are left out of the log.
type flood struct {
	limiter       *rate.Limiter
	directLimiter *rate.Limiter

	mu          sync.Mutex
	counts      map[floodKind]int64 // has a key for each kind seen since the last report
	directKinds int                 // how many of those keys are direct
}

func newFlood() flood {
	return flood{
		limiter:       rate.NewLimiter(floodPerSecond, floodBurst),
		directLimiter: rate.NewLimiter(floodPerSecond, floodBurst),
		counts:        map[floodKind]int64{},
	}
}

// absorbsDirect is absorbs for a direct record. Nothing of such an attempt has left, and its
// client can make up hosts and ports without end, so only the first few are kept.
func (fl *flood) absorbsDirect(r *audit.Record) bool {
	if fl.directLimiter.Allow() {
		return false
	}
	kind := floodKind{decision: r.Decision, reason: r.Reason, role: r.Role, isDirect: true}
	named := kind
	named.host = r.Host
	named.port = r.Port
	named.detail = r.Detail
	fl.mu.Lock()
	defer fl.mu.Unlock()
	if fl.counts[named] > 0 {
		kind = named
	} else if fl.directKinds < maxDirectKinds {
		fl.directKinds++
		kind = named
	}
	fl.counts[kind]++
	return true
}

// absorbs reports whether a record has been counted, and need not be written. The first
// of each kind is always written, so that a flood cannot hide a name that went to DNS.
func (fl *flood) absorbs(kind floodKind) bool {
	withinRate := fl.limiter.Allow()
	fl.mu.Lock()
	defer fl.mu.Unlock()
	if _, seen := fl.counts[kind]; !seen {
		// The kinds without a host are few, and a role's many hosts must not crowd them out.
		if kind.host == "" || len(fl.counts) < maxFloodKinds {
			fl.counts[kind] = 0
		}
		return false
	}
	if !withinRate {
		fl.counts[kind]++
	}
	return !withinRate
}

// logOrCount writes a flow's last record, unless that is part of a flood.
func (f *Flow) logOrCount(last *audit.Record) {
	kind, couldFlood := f.floodKind(last)
	if !couldFlood || !f.table.flood.absorbs(kind) {
		f.table.Log.Note(last)
		return
	}
	if f.lacksLogin {
		f.client.challengeCounted.Store(true)
	}
}

// uncountChallenge takes back a 407 that the client has now answered with a good login.
// git always asks without one first, and audit cannot tell that from a count.
func (f *Flow) uncountChallenge() {
	if !f.client.challengeCounted.Swap(false) {
		return
	}
	kind := floodKind{decision: policy.Denied, reason: policy.AuthRequired}
	fl := &f.table.flood
	fl.mu.Lock()
	defer fl.mu.Unlock()
	if fl.counts[kind] > 0 {
		fl.counts[kind]--
	}
}

// floodKind returns the kind of a refusal that anyone can cause at no cost.
func (f *Flow) floodKind(r *audit.Record) (floodKind, bool) {
	if f.InTunnel() || r.Event == audit.Close {
		return floodKind{}, false
	}
	beforeLogin := f.unread && (r.Reason == policy.ClientClosed || f.rules.Logins.Required(f.client.IP))
	kind := floodKind{decision: r.Decision, reason: r.Reason, role: r.Role}
	switch {
	case r.Reason == policy.AuthRequired && r.Role == "", beforeLogin:
		return kind, true
	case r.Reason == policy.ClientClosed && r.Event == audit.Connect:
		kind.host = r.Host
		kind.port = r.Port
		return kind, true
	}
	return floodKind{}, false
}

// ReportFloods writes one record for each kind of which some were left out since the last call.
func (t *Table) ReportFloods() {
	t.flood.mu.Lock()
	counts := t.flood.counts
	t.flood.counts = map[floodKind]int64{}
	t.flood.directKinds = 0
	t.flood.mu.Unlock()

	for kind, count := range counts {
		if count == 0 {
			continue
		}
		r := audit.New(audit.Counted, t.Rules().Policy)
		r.Decision = kind.decision
		r.Reason = kind.reason
		r.Role = kind.role
		r.Host = kind.host
		r.Port = kind.port
		r.Detail = kind.detail
		if kind.isDirect {
			r.Event = audit.Direct
		}
		r.Count = count
		t.Log.Note(&r)
	}
}
