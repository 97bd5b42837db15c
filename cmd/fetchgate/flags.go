package main

import (
	"errors"
	"log"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/run/agents"
	"github.com/fetchgate/fetchgate/internal/serve"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/resolver"
)

// sharedFlags are those of every command that has a policy.
type sharedFlags struct {
	policy    policy.Config
	dns       cli.DNSFlags
	hostsFile string
	upstream  string
	agent     *agents.Agent // nil without --agent

	agentAdvice string // set by addAgent

	parent *url.URL        // set by load; nil without --upstream-proxy
	hosts  *resolver.Hosts // set by configure
}

func (s *sharedFlags) addTo(cmd *cobra.Command) {
	cli.AddWithEnv(cmd, func(flags *pflag.FlagSet) {
		flags.Var(cli.File(&s.policy.File), "policy", "policy `FILE`")
		flags.StringArrayVar(&s.policy.Sources, "sources", nil,
			"also allow the enabled sources in `FILE`; repeatable")
		flags.StringArrayVar(&s.policy.Allow, "allow", nil,
			"also allow reading from a host `PATTERN`; repeatable, and takes commas")
		flags.StringArrayVar(&s.policy.AllowWrite, "allow-write", nil,
			"also allow any request to a host `PATTERN`, uploads too; repeatable, and takes commas")
		s.dns.AddServers(flags)
		flags.Var(cli.File(&s.hostsFile), "hosts-file",
			"take answers from `FILE`, in the format of /etc/hosts, before asking DNS")
		s.addUpstream(flags)
	})
}

// addAgent defines --agent. what says what the command does with it.
func (s *sharedFlags) addAgent(cmd *cobra.Command, what string) {
	s.agentAdvice = "--agent NAME, "
	names := agents.Names()
	cmd.Flags().Func("agent", what+": "+strings.Join(names, ", "), func(name string) (err error) {
		if s.agent != nil {
			return errors.New("it may be given only once")
		}
		if s.agent, err = agents.Named(name); err == nil {
			s.policy.Agent = s.agent.Rules(credential.IsSet)
		}
		return err
	})
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

var errNoPolicy = errors.New("there is no policy")

// load loads the policy. There is no default file, since an agent could plant one.
func (s *sharedFlags) load() (*policy.Policy, error) {
	hostFlags := len(s.policy.Sources) + len(s.policy.Allow) + len(s.policy.AllowWrite)
	if s.policy.File == "" && s.agent == nil && hostFlags == 0 {
		return nil, hint.Add(errNoPolicy, "give "+s.agentAdvice+"--policy FILE, --sources FILE or --allow HOST")
	}
	if err := s.readUpstream(); err != nil {
		return nil, err
	}
	return cli.LoadPolicy(s.policy, say)
}

// configure gives a proxy its policy, its resolver, its parent and its log of errors.
// observe may be nil.
func (s *sharedFlags) configure(cfg *proxy.Config, observe func(cached bool, took time.Duration)) (err error) {
	if cfg.Policy, err = s.load(); err != nil {
		return err
	}
	serve.WarnOfMode(say, cfg.Policy)
	servers, err := s.dns.Servers()
	if err != nil {
		return err
	}
	if s.hosts, err = resolver.LoadHosts(s.hostsFile, say); err != nil {
		return err
	}
	names, err := resolver.New(resolver.Config{Servers: servers, Hosts: s.hosts, Observe: observe})
	if err != nil {
		return err
	}
	cfg.Resolver = names
	cfg.Upstream = s.parent
	cfg.LookupParent = names.LookupParent
	cfg.DialHint, cfg.LookupHint = s.parentHints()
	cfg.ErrorLog = log.New(os.Stderr, "fetchgate: ", 0)
	return nil
}

// addLabels defines --label.
func addLabels(flags *pflag.FlagSet, labels *[]string) {
	flags.StringArrayVar(labels, "label", nil, "put `KEY=VALUE` in the labels of every audit record; repeatable")
}
