package proxy

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/secret"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/login"
)

// SetPolicy puts p in force, and cuts the open tunnels and requests that it refuses.
// It fails, and the old policy stays, if p fails its own tests, needs a CA that the Server
// lacks, has two roles with one token or a conflict, or has a secret whose value is unusable.
// A role whose token is missing is shut out, with a warning.
func (s *Server) SetPolicy(p *policy.Policy) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	p = p.OnMachine(s.machine.Contain)
	if s.cfg.CA == nil {
		p = p.WithoutCA()
	}
	logins, shutOut, err := s.loginsUnder(p)
	if err != nil {
		return err
	}
	roles := logins.Roles()
	if hosts := p.InspectedHosts(roles...); len(hosts) > 0 && s.cfg.CA == nil {
		return hint.Add(fmt.Errorf("the policy has requests to %s inspected, which needs a CA", hosts[0]),
			policy.CAHint)
	}
	if err := cmp.Or(p.CheckTests(), p.CheckConflicts(), logins.CheckDistinct()); err != nil {
		return err
	}
	// The secrets come first, so that no request is judged as guarded without being filtered.
	if err := s.secrets.SetPolicy(p, roles); err != nil {
		return err
	}
	s.links.SetPolicy(p, roles)
	s.quotas.SetLimits(p, roles)
	s.flows.SetRules(&flow.Rules{Policy: p, Logins: logins})
	s.warnOfLogins(login.News{ShutOut: shutOut})
	return nil
}

// loginsUnder fails only for the first policy, when a variable can still be set.
func (s *Server) loginsUnder(p *policy.Policy) (logins login.Logins, shutOut []error, err error) {
	if s.cfg.Role != nil {
		return login.Fixed(*s.cfg.Role), nil, nil
	}
	if inForce := s.flows.Rules(); inForce != nil {
		logins, shutOut = login.Read(p, inForce.Logins)
		return logins, shutOut, nil
	}
	logins, shutOut = login.Read(p, login.Logins{})
	if unset, found := errors.AsType[login.UnsetError](errors.Join(shutOut...)); found {
		err = hint.Add(unset, "set it to a long random value, such as from openssl rand -hex 32")
	}
	return logins, shutOut, err
}

func (s *Server) warnOfLogins(news login.News) {
	for _, cause := range news.Shared {
		s.cfg.ErrorLog.Print(safetext.Error(fmt.Errorf("error: %w; that token is refused for both", cause)))
	}
	for _, cause := range news.ShutOut {
		s.cfg.ErrorLog.Print(safetext.Error(fmt.Errorf("warning: %w, so nobody can log in as it", cause)))
	}
}

// RereadCredentials reads the files of tokens and secrets at once. Without it, a Server
// reads each when it has changed and then settled.
func (s *Server) RereadCredentials() { s.followCredentials(file.AtOnce) }

// followCredentials cuts the connections whose token has been removed, or given to a second role.
func (s *Server) followCredentials(when file.When) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	s.secrets.Refresh(when)
	inForce := *s.flows.Rules()
	news := inForce.Logins.Refresh(when)
	if news.Removed {
		s.flows.SetRules(&inForce) // Every flow is judged again under rules that are new to it.
	}
	if len(news.ShutOut)+len(news.Shared) > 0 {
		go s.warnOfLogins(news) // A blocked standard error must not keep the next token alive.
	}
}

// ScreenURL returns the refusal that a URL on an inspected host earns for the credentials
// and placeholders in it, or nil. It also names the secret that has leaked, if any.
func ScreenURL(p *policy.Policy, admitted policy.Admitted, r policy.Request, url string) (leaked string, err error) {
	return secret.JudgeURL(p, admitted, r, url)
}
