package flow

import (
	"context"
	"errors"
	"net/netip"

	"github.com/fetchgate/fetchgate/policy"
)

// resolve gives all the requests of a tunnel the first answer for its name.
func (f *Flow) resolve(ctx context.Context) (policy.Answer, error) {
	answer, err := f.lookUp(ctx)
	// If a fetch took the tunnel's answer, the choice of tunnel would show in the address.
	if err != nil || !f.InTunnel() || f.IsFetch() {
		return answer, err
	}
	f.tunnel.mu.Lock()
	defer f.tunnel.mu.Unlock()
	if !f.tunnel.IsResolved() {
		f.tunnel.resolved = answer
	}
	return f.tunnel.resolved, nil
}

// firstAnswer returns the answer of a tunnel, which is zero if its name has not been looked up.
func (f *Flow) firstAnswer() policy.Answer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.resolved
}

// lookUp asks the resolver, and explains its failure.
func (f *Flow) lookUp(ctx context.Context) (policy.Answer, error) {
	// A DNS query can carry data too, so none is sent while nothing can be logged.
	if err := f.table.Log.Err(); err != nil {
		return policy.Answer{}, AuditFailure(err)
	}
	admitted := f.verdict.Admitted
	if admitted.DialMode() == policy.ByName {
		return policy.Answer{Addrs: []netip.Addr{}}, nil // Nil would mean that the lookup is still to come.
	}
	answer, err := f.table.Lookup(ctx, admitted)
	if err == nil {
		return answer, nil
	}
	if ctx.Err() != nil {
		return policy.Answer{}, ClientClosed("the lookup", nil)
	}
	refusal, explained := errors.AsType[*policy.Refusal](err)
	if !explained {
		return policy.Answer{}, &policy.Refusal{Reason: policy.DNSFailure, Detail: err.Error()}
	}
	if f.table.LookupHint == "" || refusal.Hint != "" || admitted.DialMode() == policy.Direct {
		return policy.Answer{}, refusal
	}
	hinted := *refusal // A resolver may give the same refusal to other callers.
	hinted.Detail += "; " + f.table.LookupHint
	hinted.Setting = policy.ParentProxySetting
	return policy.Answer{}, &hinted
}
