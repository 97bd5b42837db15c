package proxy

import (
	"context"
	"errors"
	"net/netip"
	"os"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
)

type lookupFunc = func(context.Context, policy.Admitted) ([]netip.Addr, error)

// dialHint returns what to add to the cause of a direct dial that fails, or "".
func dialHint(parent *origin.Parent) string {
	if parent != nil || os.Getenv("HTTPS_PROXY") == "" && os.Getenv("https_proxy") == "" {
		return ""
	}
	return "fetchgate ignores HTTPS_PROXY, so if this network needs it, give --upstream-proxy"
}

// withLookupHint makes a failed lookup name the flag that is missing, since a network
// that needs a proxy often has no outside DNS.
func withLookupHint(lookup lookupFunc, parent *origin.Parent) lookupFunc {
	hint := dialHint(parent)
	if parent != nil {
		hint = "if this network has no outside DNS, give --upstream-names"
	}
	if hint == "" {
		return lookup
	}
	return func(ctx context.Context, admitted policy.Admitted) ([]netip.Addr, error) {
		addrs, err := lookup(ctx, admitted)
		refusal, refused := errors.AsType[*policy.Refusal](err)
		if !refused || refusal.Hint != "" || admitted.Route() == policy.Direct {
			return addrs, err
		}
		hinted := *refusal // The resolver's cache shares the original.
		hinted.Hint = hint
		hinted.Detail += "; " + hint
		return nil, &hinted
	}
}
