package proxy

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// rules are a policy with the tokens of its roles.
type rules struct {
	*policy.Policy
	tokens map[string]digest // empty if clients do not log in
}

// SetPolicy puts p in force, and cuts the open tunnels and requests that it
// refuses. It fails, and the old policy stays, if p lacks a token or a CA.
func (s *Server) SetPolicy(p *policy.Policy) error {
	next, roles := &rules{Policy: p, tokens: map[string]digest{}}, p.Roles()
	if s.cfg.Role != nil {
		roles = []string{*s.cfg.Role}
	} else if err := next.readTokens(); err != nil {
		return err
	}
	if hosts := p.InspectedHosts(roles...); len(hosts) > 0 && s.minter == nil {
		return fmt.Errorf("the entry for %s has methods, paths or inspect, which need a CA\nhint: run fetchgate ca init --ca-dir DIR, and start serve with that --ca-dir", hosts[0])
	}
	s.mu.Lock()
	s.setQuotas(p, roles)
	s.rules.Store(next)
	s.mu.Unlock()
	for _, f := range s.openFlows() {
		if f.isOpen() && f.recheck(new(audit.Record)) != nil { // allow rechecks the others
			f.cut(audit.Revoked)
		}
	}
	return nil
}

func (r *rules) readTokens() error {
	for _, role := range r.Roles() {
		token := strings.TrimSpace(os.Getenv(r.TokenEnv(role))) // secrets made from files end in a newline
		if token == "" {
			return fmt.Errorf("role %s has no token: %s is unset or empty\nhint: set it to a long random value, such as from openssl rand -hex 32", role, r.TokenEnv(role))
		}
		r.tokens[role] = sha256.Sum256([]byte(token))
	}
	return nil
}

// recheck judges a flow again, with the addresses that it has, if the policy
// has changed since it began. It notes in rec what decided.
func (f *flow) recheck(rec *audit.Record) error {
	now := f.server.rules.Load()
	if now == f.rules {
		return nil
	}
	rec.Policy = now.Hash()
	rec.SetAdmitted(policy.Admitted{})
	if token, ok := now.tokens[f.rec.Role]; len(now.tokens) > 0 && (!ok || token != f.rules.tokens[f.rec.Role]) {
		return &policy.Refusal{Reason: policy.AuthRequired, Detail: "the login is no longer valid"}
	}
	admitted, err := now.Admit(f.rec.Role, f.target)
	if err == nil && f.rec.Event == audit.Request {
		admitted, err = admitted.Permit(f.rec.Request())
	}
	if err != nil {
		return err
	}
	rec.SetAdmitted(admitted)
	pinned, err := admitted.Pin(f.rec.Resolved)
	if err == nil && f.opaque && pinned.Inspected() {
		return &policy.Refusal{Reason: audit.Revoked}
	}
	return err
}
