package run

import (
	"context"

	"github.com/fetchgate/fetchgate/internal/run/grant"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
)

// This file connects a run to "fetchgate allow".

// caHosts returns the host patterns about which the command is to believe the run's CA. A grant
// may be for any host, and a running client does not read its roots again.
func (o Options) caHosts() []string {
	if o.Confine {
		return []string{"*"}
	}
	return o.Proxy.Policy.InspectedHosts(o.Role)
}

// offerGrants takes grants until stop is called.
func (o Options) offerGrants(ctx context.Context, server *proxy.Server) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	if !o.Confine {
		// It is listed all the same, so that a grant that is meant for it does not go to another run.
		_ = grant.Listen(ctx, o.Sandbox.Argv, refuseGrant) // It has nothing to offer.
		return stop
	}
	if err := grant.Listen(ctx, o.Sandbox.Argv, server.Grant); err != nil {
		o.Say("warning: fetchgate allow cannot reach this run: %w", err)
		return stop
	}
	server.OfferGrants(grant.Notices(ctx, o.Say))
	return stop
}

func refuseGrant(context.Context, policy.Grant) (added bool, err error) {
	return false, hint.New("the run takes no grants, since its command is not confined and could ask for them as you",
		"start it again with --allow, or without --confine=false and --no-isolate")
}

// IsInside reports whether this process belongs to a run's command. It is for messages only.
func IsInside() bool {
	return isNested() || sandbox.IsConfined()
}
