package serve

import (
	"context"
	"time"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/policy"
)

// followFiles reads the policy and the other files when they change, and on SIGHUP, until ctx ends.
func (s *service) followFiles(ctx context.Context) {
	watcher := &file.Watcher[*policy.Policy]{
		Load:  func() (*policy.Policy, error) { return policy.Load(s.Policy) },
		Paths: (*policy.Policy).Files,
		Apply: s.applyPolicy,
		Fail:  s.keepPolicy,
	}
	// Only a loaded policy knows its files, so one may have changed before it was watched.
	watcher.Watch(s.inForce.Files()...)
	watcher.Verify(func(p *policy.Policy) bool { return p.Hash() == s.inForce.Hash() })

	ticker := time.NewTicker(file.PollEvery)
	defer ticker.Stop()
	for {
		when := file.IfChanged
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-s.Signals.reload:
			when = file.AtOnce
			s.server.RereadCredentials() // Between signals, the server polls these itself.
		}
		if s.certificate != nil {
			s.certificate.Refresh(when)
		}
		s.Hosts.Refresh(when)
		// The policy comes last, so that its message says that a SIGHUP has been dealt with.
		watcher.Refresh(when)
	}
}

func (s *service) applyPolicy(p *policy.Policy) error {
	if err := s.checkSecretsHaveOwners(p); err != nil {
		return err
	}
	if err := s.server.SetPolicy(p); err != nil {
		return err
	}
	s.inForce = p
	s.Metrics.observeReload(nil)
	for _, warning := range p.Warnings() {
		s.Say("warning: %s", warning)
	}
	WarnOfMode(s.Say, p)
	warnOfNoLogin(s.Say, p)
	s.sayWhatIsUnread(p)
	s.Say("reloaded; policy %s is in force", p.Hash())
	return nil
}

func (s *service) keepPolicy(err error) {
	s.Metrics.observeReload(err)
	s.Say("error: reload failed, and the old policy %s stays in force: %w", s.inForce.Hash(), err)
}
