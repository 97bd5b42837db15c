package serve

import (
	"fmt"
	"slices"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// NeedsTrustedLoopback reports whether clients could spend p's secrets without a login.
func NeedsTrustedLoopback(p *policy.Policy) bool {
	return len(p.Secrets("")) > 0 && len(p.Roles()) == 0
}

// checkSecretsHaveOwners refuses a policy whose secrets need no login, unless the operator
// has said that every local process may spend them. The proxy refuses all other clients.
func (o Options) checkSecretsHaveOwners(p *policy.Policy) error {
	if !NeedsTrustedLoopback(p) || o.TrustLoopback {
		return nil
	}
	return hint.Add(fmt.Errorf("%s: the policy has secrets and no roles, "+
		"so every process on this machine could spend them", p.Secrets("")[0].Position),
		"add a role with a token_env; or, if every local process may spend them, as in a pod, give --trust-loopback")
}

// warnOfNoLogin warns if p lets no client in.
func warnOfNoLogin(say safetext.Printer, p *policy.Policy) {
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
