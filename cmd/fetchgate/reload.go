package main

import (
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/serve"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
)

// watchPolicy returns a watcher that keeps a server's policy in step with its files.
func (o *serveOptions) watchPolicy(
	cmd *cobra.Command, server *proxy.Server, loaded *policy.Policy, addr net.Addr, stats *serve.Metrics,
) file.Follower {
	inForce := loaded.Hash()
	watcher := &file.Watcher[*policy.Policy]{
		Load:  func() (*policy.Policy, error) { return policy.Load(o.policy) },
		Paths: (*policy.Policy).Files,
		Apply: func(p *policy.Policy) error {
			if err := checkExposure(addr, p); err != nil {
				return err
			}
			if err := server.SetPolicy(p); err != nil {
				return err
			}
			inForce = p.Hash()
			stats.ObserveReload(nil)
			cli.Warn(cmd, p)
			warnOfMode(cmd, p)
			warnOfAccess(cmd, addr, p)
			cli.Say(cmd, "reloaded; policy %s is in force", inForce)
			return nil
		},
		Fail: func(err error) {
			stats.ObserveReload(err)
			cli.Say(cmd, "error: reload failed, and the old policy %s stays in force: %w", inForce, err)
		},
	}
	watcher.Watch(loaded.Files()...)
	watcher.Verify(func(p *policy.Policy) bool { return p.Hash() == inForce })
	return watcher
}

// credentialFiles are the files of a server's tokens and secrets.
type credentialFiles struct{ server *proxy.Server }

// Poll does nothing, since the server polls them itself.
func (credentialFiles) Poll() {}

func (c credentialFiles) Reread() { c.server.RereadCredentials() }

func reopen(cmd *cobra.Command, log *audit.File, asked <-chan os.Signal) {
	for range asked {
		if err := log.Reopen(); err != nil {
			cli.Say(cmd, "error: reopening failed, and the old file stays in use: %w", err)
		}
	}
}
