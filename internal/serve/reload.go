package serve

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
)

// A reloader keeps a server in step with its files.
type reloader struct {
	options     Options
	server      *proxy.Server
	addr        net.Addr                     // where the server listens
	certificate *file.Live[*tls.Certificate] // nil without TLS
	inForce     *policy.Policy
}

// follow reads the policy and the other files when they change, and on SIGHUP, until ctx ends.
func (r *reloader) follow(ctx context.Context) {
	watcher := &file.Watcher[*policy.Policy]{
		Load:  func() (*policy.Policy, error) { return policy.Load(r.options.Policy) },
		Paths: (*policy.Policy).Files,
		Apply: r.apply,
		Fail:  r.fail,
	}
	// Only a loaded policy knows its files, so one may have changed before it was watched.
	watcher.Watch(r.inForce.Files()...)
	watcher.Verify(func(p *policy.Policy) bool { return p.Hash() == r.inForce.Hash() })

	ticker := time.NewTicker(file.PollEvery)
	defer ticker.Stop()
	for {
		when := file.IfChanged
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-r.options.Signals.reload:
			when = file.AtOnce
			r.server.RereadCredentials() // Between signals, the server polls these itself.
		}
		if r.certificate != nil {
			r.certificate.Refresh(when)
		}
		r.options.Hosts.Refresh(when)
		// The policy comes last, so that its message says that a SIGHUP has been dealt with.
		watcher.Refresh(when)
	}
}

func (r *reloader) apply(p *policy.Policy) error {
	if err := checkExposure(r.addr, p); err != nil {
		return err
	}
	if err := r.server.SetPolicy(p); err != nil {
		return err
	}
	r.inForce = p
	r.options.Metrics.observeReload(nil)
	say := r.options.Say
	for _, warning := range p.Warnings() {
		say("warning: %s", warning)
	}
	WarnOfMode(say, p)
	warnOfAccess(say, r.addr, p)
	say("reloaded; policy %s is in force", p.Hash())
	return nil
}

func (r *reloader) fail(err error) {
	r.options.Metrics.observeReload(err)
	r.options.Say("error: reload failed, and the old policy %s stays in force: %w", r.inForce.Hash(), err)
}
