package proxy

import (
	"context"
	"errors"
	"fmt"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

// OfferGrants makes each refusal name the grant that would cure it. onOffer is given that grant
// too, and must not block.
func (s *Server) OfferGrants(onOffer func(policy.Grant)) { s.flows.OfferGrants(onOffer) }

// Grant records g, and then adds it to the policy in force. It needs [Config.Role]. It reports
// false, and does neither, if the policy allows as much already.
//
// A grant only adds, so the secrets, links and quotas are left as they are.
func (s *Server) Grant(ctx context.Context, g policy.Grant) (added bool, err error) {
	role := *s.cfg.Role
	// The lookup may be slow, so it comes before the lock.
	_, admitted, err := s.flows.Rules().Policy.WithGrant(role, g)
	if err == nil {
		err = s.checkAddresses(ctx, admitted)
	}
	if err != nil {
		return false, explainRefusal(err)
	}

	s.reloading.Lock()
	defer s.reloading.Unlock()
	if ctx.Err() != nil {
		return false, errors.New("the run has ended")
	}
	inForce := s.flows.Rules()
	next, _, err := inForce.Policy.WithGrant(role, g)
	if err != nil || next == inForce.Policy {
		return false, err
	}
	if err := s.log.Commit(audit.NewGrant(g, role, next)); err != nil {
		return false, hint.Add(fmt.Errorf("cannot record the grant: %w", err), "make room for the run's audit log")
	}
	s.flows.SetRules(&flow.Rules{Policy: next, Logins: inForce.Logins})
	return true, nil
}

// checkAddresses refuses a host whose every request would be refused for its addresses or aliases.
// A name with no address yet passes, since each connection is checked again.
func (s *Server) checkAddresses(ctx context.Context, admitted policy.Admitted) error {
	if admitted.Target().Host() == "" || admitted.DialMode() == policy.ByName {
		return nil
	}
	answer, err := s.flows.Lookup(ctx, admitted)
	if err == nil {
		_, err = policy.Verdict{Admitted: admitted}.Pin(answer)
	}
	if err == nil {
		return nil
	}
	if reason := policy.RefusalIn(err).Reason; reason == policy.Unresolvable || reason.Info().Decision != policy.Denied {
		return nil
	}
	return err
}

// explainRefusal gives a refusal its hint, which is meant for the user and not for a client.
func explainRefusal(err error) error {
	if refusal, found := errors.AsType[*policy.Refusal](err); found {
		return hint.Add(err, "no grant can change that; "+refusal.Hint)
	}
	return err
}
