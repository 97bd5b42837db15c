// Package quota counts what each role uses against its limits, and against the
// proxy's bound on connections. A slot is one connection within that bound.
package quota

import (
	"cmp"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

// ErrUploadLimit refuses bytes past a role's upload limit.
var ErrUploadLimit = overLimit(policy.UploadLimit, "the role's upload per connection", time.Second)

// ErrUploadTooLarge refuses a request that would not fit the limit on any connection.
var ErrUploadTooLarge = &policy.Refusal{
	Reason: policy.LimitExceeded,
	Detail: "the role's upload per connection, by itself",
	Lack:   policy.Lack{Limit: policy.UploadLimit},
	Response: policy.Response{
		Status: http.StatusTooManyRequests,
		Advice: "It is over a limit, " + policy.DetailMark + ", so a retry will not help",
	},
}

var errNoSlot = NoRoom("the proxy's open connections")

var errNoConnection = overLimit(policy.ConnectionsLimit, "the role's open connections", time.Second)

// maxOpenFetches bounds a role's fetches, which go on after their clients have left.
const maxOpenFetches = 256

var errTooManyFetches = overLimit("", "the role's open fetches", time.Second)

// IsFull reports whether err refuses a connection because too many others are open.
func IsFull(err error) bool { return errors.Is(err, errNoSlot) || errors.Is(err, errNoConnection) }

// IsRoleFull reports whether err refuses a connection for the role's own limit on them.
func IsRoleFull(err error) bool { return errors.Is(err, errNoConnection) }

// NoRoom returns the refusal for a limit that all roles share. Clients retry its status.
func NoRoom(limit string) error {
	return &policy.Refusal{
		Reason: policy.LimitExceeded,
		Detail: limit,
		Response: policy.Response{
			Status:     http.StatusServiceUnavailable,
			ErrorType:  policy.ConnectionLimit,
			RetryAfter: time.Second,
		},
	}
}

func overLimit(limit policy.Limit, which string, retryAfter time.Duration) error {
	response := policy.Response{Status: http.StatusTooManyRequests, RetryAfter: retryAfter}
	return &policy.Refusal{Reason: policy.LimitExceeded, Detail: which, Lack: policy.Lack{Limit: limit}, Response: response}
}

// A Table holds the usage of every role. It outlives reloads, so that a reload grants nothing.
type Table struct {
	maxSlots int

	mu    sync.Mutex // It also guards every Usage.
	roles map[string]*Usage
	slots int // in use
}

// NewTable returns a Table with as many slots as maxConnections.
func NewTable(maxConnections int) *Table {
	return &Table{maxSlots: maxConnections, roles: map[string]*Usage{}}
}

// SetLimits gives roles their limits from p. It reserves half of the slots for
// them, in equal shares, and leaves the rest to whoever comes first.
func (t *Table) SetLimits(p *policy.Policy, roles []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, usage := range t.roles {
		usage.reserved = 0
	}
	for _, role := range roles {
		usage := t.usage(role)
		usage.setLimits(p.Limits(role))
		if t.maxSlots >= len(roles) {
			usage.reserved = max(t.maxSlots/(2*len(roles)), 1)
		}
	}
}

// Usage returns what a role is using.
func (t *Table) Usage(role string) *Usage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.usage(role)
}

func (t *Table) usage(role string) *Usage {
	if t.roles[role] == nil {
		t.roles[role] = &Usage{table: t}
	}
	return t.roles[role]
}

// SlotsInUse returns how many connections are counted against the bound.
func (t *Table) SlotsInUse() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slots
}

// A Usage is what one role has used of its limits.
type Usage struct {
	table       *Table
	uploadLimit atomic.Int64 // It is read for each write, so it needs no lock.

	rate           window
	fetches        window
	openFetches    int
	maxConnections int // zero without a limit
	connections    int
	slots          int
	reserved       int // slots that other roles must leave to this one
}

// setLimits leaves counted what has been counted.
func (u *Usage) setLimits(l policy.Limits) {
	u.rate.rate = l.Rate
	u.fetches.rate = cmp.Or(l.Fetches, policy.DefaultFetches)
	u.maxConnections = l.Connections
	u.uploadLimit.Store(l.Upload)
}

// UploadLimit returns how many bytes one connection may send, or 0 if there is no limit.
func (u *Usage) UploadLimit() int64 { return u.uploadLimit.Load() }

// CountRequest counts a request inside a tunnel, which needs no connection of its own.
func (u *Usage) CountRequest() error {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	if err := u.checkRate(); err != nil {
		return err
	}
	u.rate.count()
	return nil
}

// OpenConnection counts a tunnel, or a request outside one, until CloseConnection.
// If it fails, nothing was counted.
func (u *Usage) OpenConnection() error {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	if u.maxConnections > 0 && u.connections >= u.maxConnections {
		return errNoConnection
	}
	if err := u.checkRate(); err != nil {
		return err
	}
	if err := u.takeSlot(); err != nil {
		return err
	}
	u.rate.count()
	u.connections++
	return nil
}

// CloseConnection undoes OpenConnection, except for the rate.
func (u *Usage) CloseConnection() {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	u.connections--
	u.freeSlot()
}

// TakeSlot counts a further connection to an origin, until FreeSlot.
func (u *Usage) TakeSlot() error {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	return u.takeSlot()
}

// FreeSlot undoes TakeSlot.
func (u *Usage) FreeSlot() {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	u.freeSlot()
}

// OpenFetch counts a request that links has admitted, and its connection to the origin,
// until CloseFetch. If it fails, nothing was counted.
func (u *Usage) OpenFetch() error {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	if err := u.fetches.check(policy.FetchesLimit); err != nil {
		return err
	}
	if u.openFetches >= maxOpenFetches {
		return errTooManyFetches
	}
	if err := u.takeSlot(); err != nil {
		return err
	}
	u.fetches.count()
	u.openFetches++
	return nil
}

// CloseFetch undoes OpenFetch, except for the rate of fetches.
func (u *Usage) CloseFetch() {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	u.openFetches--
	u.freeSlot()
}

func (u *Usage) checkRate() error { return u.rate.check(policy.RateLimit) }

// takeSlot fails if the only slots left are reserved for other roles.
func (u *Usage) takeSlot() error {
	free := u.table.maxSlots - u.table.slots
	if u.slots >= u.reserved {
		for _, other := range u.table.roles {
			free -= max(other.reserved-other.slots, 0)
		}
	}
	if free <= 0 {
		return errNoSlot
	}
	u.table.slots++
	u.slots++
	return nil
}

func (u *Usage) freeSlot() {
	u.table.slots--
	u.slots--
}

const (
	// spareDescriptors are left for the log, reloads, probes, pipes and the runtime.
	spareDescriptors      = 32
	maxDefaultConnections = 65_536
)

// Descriptors is the process's limit on file descriptors.
type Descriptors int

// ReadDescriptors returns the limit in force, which Go has raised as far as it may.
func ReadDescriptors() Descriptors {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return Descriptors(min(limit.Cur, 1<<24))
}

// Sockets returns how many sockets clients and origins may have between them.
func (d Descriptors) Sockets() int { return max(int(d)-spareDescriptors, 4) }

// Connections returns how many tunnels fit. Each takes two sockets, and a tenth
// of the sockets are left for DNS and for clients that are to be refused.
func (d Descriptors) Connections() int { return d.Sockets() * 45 / 100 }

// DefaultConnections returns the bound on connections if the user gives none.
func (d Descriptors) DefaultConnections() int { return min(d.Connections(), maxDefaultConnections) }
