package resolver

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// A HostsFile holds the answers of a hosts file. A nil HostsFile has none.
type HostsFile struct {
	names   atomic.Pointer[table]
	watcher file.Watcher[table]
}

// LoadHosts reads a hosts file. An error names the file, and the line if there is one.
func LoadHosts(path string) (*HostsFile, error) {
	f := &HostsFile{}
	f.watcher.Load = func() (table, error) { return read(path) }
	f.watcher.Watch(path)
	names, err := read(path)
	if err != nil {
		return nil, err
	}
	f.names.Store(&names)
	return f, nil
}

// Addresses returns the answer for a canonical name, or nil. It must not be modified.
func (f *HostsFile) Addresses(host string) []netip.Addr {
	if f == nil {
		return nil
	}
	return (*f.names.Load())[host]
}

// Follower returns what takes up the file's changes, and tells say of each. While the
// file is broken or missing, the old answers stay.
func (f *HostsFile) Follower(say safetext.Printer) file.Follower {
	warned := false
	f.watcher.Apply = func(names table) error {
		old := f.names.Swap(&names)
		if warned || !maps.EqualFunc(*old, names, slices.Equal) {
			go say("the new hosts file is in use") // Standard error may be blocked.
		}
		warned = false
		return nil
	}
	f.watcher.Fail = func(err error) {
		warned = true
		go say("warning: the old hosts file stays in use: %w", err)
	}
	return &f.watcher
}

const (
	systemPath = "/etc/hosts"
	// note ends the detail of a refusal, which the log has and the client does not.
	note = "; it is in " + systemPath + ", which is read only with --hosts-file"

	// HostsHint is the fix for a name that only the system's hosts file knows.
	HostsHint = "give --hosts-file " + systemPath + ", or put the name in your own --hosts-file"
)

// A HostsResolver asks a hosts file, and then DNS. It is safe for concurrent use.
type HostsResolver struct {
	File *HostsFile // may be nil
	DNS  func(context.Context, policy.Admitted) ([]netip.Addr, error)

	mu            sync.Mutex
	system        table // only ever used for hints
	systemVersion file.Version
}

// Lookup returns the file's answer if it has one, and then sends no query.
func (r *HostsResolver) Lookup(ctx context.Context, a policy.Admitted) ([]netip.Addr, error) {
	host := a.Target().Host()
	if answer := r.File.Addresses(host); answer != nil {
		return answer, nil
	}
	answer, err := r.DNS(ctx, a)
	refusal, refused := errors.AsType[*policy.Refusal](err)
	if refused && refusal.Reason == policy.Unresolvable && r.systemKnows(host) {
		refusal.Detail += note
		refusal.Setting = policy.HostsFileSetting
		refusal.Hint = HostsHint
	}
	return answer, err
}

func (r *HostsResolver) systemKnows(host string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	version := file.Stat(systemPath)
	if version.IsRegular() && version != r.systemVersion {
		r.systemVersion = version
		r.system, _ = read(systemPath) // The good lines are enough for a hint.
	}
	return r.system[host] != nil
}
