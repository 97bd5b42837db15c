package proxy

import (
	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// SetPolicy puts p in force, and cuts the open tunnels and requests that it
// refuses. After an error, the old policy stays.
func (s *Server) SetPolicy(p *policy.Policy) error {
	s.policy.Store(p)
	for _, f := range s.openFlows() {
		if f.isOpen() && f.recheck(new(audit.Record)) != nil { // allow rechecks the others
			f.cut(audit.Revoked)
		}
	}
	return nil
}

// recheck judges a flow again, with the addresses that it has, if the policy
// has changed since it began. It notes in rec what decided.
func (f *flow) recheck(rec *audit.Record) error {
	p := f.server.policy.Load()
	if p == f.policy {
		return nil
	}
	admitted, err := p.Admit(f.rec.Role, f.target)
	rec.Policy = p.Hash()
	if rec.SetAdmitted(admitted); err == nil {
		_, err = admitted.Pin(f.rec.Resolved)
	}
	return err
}
