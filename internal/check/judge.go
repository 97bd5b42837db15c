// Package check judges a URL as the proxy would, for the commands that never connect.
// [Judge] gives the verdict, and a [Checker] adds what fetchgate check says of it.
package check

import (
	"context"
	"net/url"

	"github.com/fetchgate/fetchgate/policy"
)

// Judge gives p's verdict on a plain request, ignoring report mode. A nil Resolver
// leaves the address checks out.
func Judge(
	ctx context.Context, p *policy.Policy, role, method string, t policy.Target, names *Resolver,
) (policy.Verdict, error) {
	question := policy.Question{Role: role, Target: t, Request: &policy.Request{Method: method}}
	verdict, err := p.Enforcing().Judge(question)
	if err != nil || names == nil {
		return verdict, err
	}
	if verdict.Admitted.DialMode() == policy.ByName {
		return verdict.Pin(nil)
	}
	if answer := names.withoutDNS(t); answer != nil {
		return verdict.Pin(answer)
	}
	if names.SkipDNS {
		return verdict, nil
	}
	answer, err := names.askDNS(ctx, verdict.Admitted)
	if err != nil {
		return verdict, err
	}
	return verdict.Pin(answer)
}

// NeedsBody reports whether the proxy would still have to read a request whose
// head has been admitted.
func NeedsBody(admitted policy.Admitted, method string) bool {
	api := admitted.Protocol()
	if api == nil {
		return false
	}
	path, err := url.PathUnescape(admitted.Target().Path())
	if err != nil {
		return true
	}
	route := api.Route(method, path)
	return route == nil || route.Read != nil
}
