package main

import (
	"context"
	"errors"
	"log"
	"net/netip"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/serve"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/resolver"
)

// sharedFlags are those of every command that has a policy.
type sharedFlags struct {
	policy   policy.Config
	dns      cli.DNSFlags
	hosts    cli.HostsFlag
	upstream string
	parent   *url.URL // set by load; nil without --upstream-proxy
}

func (s *sharedFlags) addTo(cmd *cobra.Command) {
	cli.AddWithEnv(cmd, func(flags *pflag.FlagSet) {
		flags.Var(cli.File(&s.policy.File), "policy", "policy `FILE`")
		flags.StringArrayVar(&s.policy.Sources, "sources", nil, "also allow the enabled sources in `FILE`; repeatable")
		flags.StringArrayVar(&s.policy.Allow, "allow", nil, "also allow a host `PATTERN`; repeatable")
		s.dns.AddServers(flags)
		s.hosts.AddTo(flags)
		s.addUpstream(flags)
	})
}

var errNoPolicy = hint.Add(errors.New("there is no policy"),
	"give --policy FILE, --sources FILE or --allow HOST")

// load has no default file, since an agent could plant one.
func (s *sharedFlags) load(cmd *cobra.Command) (*policy.Policy, error) {
	if s.policy.File == "" && len(s.policy.Sources) == 0 && len(s.policy.Allow) == 0 {
		return nil, errNoPolicy
	}
	if err := s.readUpstream(cmd); err != nil {
		return nil, err
	}
	return cli.LoadPolicy(cmd, s.policy)
}

// configure gives a proxy its policy, its resolver and a place for messages.
func (s *sharedFlags) configure(cmd *cobra.Command, cfg *proxy.Config, observe func(bool, time.Duration)) (err error) {
	cfg.ErrorLog = log.New(cmd.ErrOrStderr(), "fetchgate: ", 0)
	if cfg.Policy, err = s.load(cmd); err != nil {
		return err
	}
	cfg.Upstream = s.parent
	serve.WarnOfMode(sayTo(cmd), cfg.Policy)
	dns, err := s.dns.Config()
	if err != nil {
		return err
	}
	dns.Observe = observe
	live, err := resolver.New(dns)
	if err != nil {
		return err
	}
	withHosts, err := s.hosts.Before(live.Lookup)
	if err != nil {
		return err
	}
	cfg.Resolver = withHosts
	cfg.LookupParent = func(ctx context.Context, parent policy.Target) ([]netip.Addr, error) {
		if answer := withHosts.File.Addresses(parent.Host()); answer != nil {
			return answer, nil
		}
		return live.LookupParent(ctx, parent)
	}
	cfg.DialHint, cfg.LookupHint = s.parentHints()
	return nil
}

// addLabels defines --label.
func addLabels(flags *pflag.FlagSet, labels *[]string) {
	flags.StringArrayVar(labels, "label", nil, "put `KEY=VALUE` in the labels of every audit record; repeatable")
}

// sayTo returns a function that prints a message on cmd's standard error.
func sayTo(cmd *cobra.Command) safetext.Printer {
	return func(format string, args ...any) { cli.Say(cmd, format, args...) }
}
