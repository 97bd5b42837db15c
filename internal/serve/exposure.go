package serve

import (
	"fmt"
	"net"
	"slices"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// isOpen reports whether other machines could use the proxy without a login.
func isOpen(addr net.Addr, p *policy.Policy) bool {
	return !addr.(*net.TCPAddr).IP.IsLoopback() && len(p.Roles()) == 0
}

// checkExposure refuses a policy whose secrets anyone on the network could use.
func checkExposure(addr net.Addr, p *policy.Policy) error {
	secrets := p.Secrets("")
	if len(secrets) == 0 || !isOpen(addr, p) {
		return nil
	}
	return hint.Add(fmt.Errorf("%s: the policy has secrets and no roles, "+
		"so anyone who can reach %s could use them", secrets[0].Position, addr),
		"add a role with a token_env, or give --listen a loopback address")
}

// warnOfAccess warns if anyone can use the proxy, or nobody can.
func warnOfAccess(say safetext.Printer, addr net.Addr, p *policy.Policy) {
	if isOpen(addr, p) {
		say("warning: the policy has no roles, so anyone who can reach %s may use the proxy", addr)
	}
	hasToken := func(role string) bool { return p.TokenEnv(role) != "" || p.TokenFile(role) != "" }
	if len(p.Roles()) > 0 && !slices.ContainsFunc(p.Roles(), hasToken) {
		say("warning: no role has a token, so nobody can log in; give one a token_env or a token_file")
	}
}

// WarnOfMode warns if p lets unlisted hosts through.
func WarnOfMode(say safetext.Printer, p *policy.Policy) {
	if p.Reporting() {
		say("warning: the policy is in report mode, so unlisted hosts are let through")
	}
}
