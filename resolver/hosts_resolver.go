package resolver

import (
	"context"
	"errors"
	"net/netip"
	"sync"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/policy"
)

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
