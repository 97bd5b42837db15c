package resolver

import (
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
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
