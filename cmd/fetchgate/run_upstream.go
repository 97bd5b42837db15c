package main

import (
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/run"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

func (o *runOptions) loginForParent() run.ParentLogin {
	if o.parentLogin == "" {
		return run.ParentLogin{}
	}
	return run.ParentLogin{User: o.parent.User}
}

// warnOfVisibleLogin names the copies of the login that fetchgate cannot hide.
func (o *runOptions) warnOfVisibleLogin(cmd *cobra.Command) {
	if o.parentLogin == "" {
		return
	}
	if o.noIsolate {
		cli.Say(cmd, "warning: with --no-isolate the command can read the parent proxy's login "+
			"from other processes")
	}
	if !o.files.isOn() && slices.ContainsFunc(sandbox.AncestorArguments(), o.loginForParent().IsIn) {
		cli.Say(cmd, "warning: the parent proxy's login is in the arguments of a process that started "+
			"fetchgate, where the command can read it; export FETCHGATE_UPSTREAM_PROXY instead")
	}
}

// parentCauses keeps, for each reason, the first failure that a parent proxy or the
// lack of one explains. The summary's own lines give only the reason.
type parentCauses struct {
	mu     sync.Mutex
	causes map[policy.Reason]string
}

var networkReasons = []policy.Reason{policy.ConnectFailed, policy.DNSFailure, policy.Unresolvable}

func (p *parentCauses) add(rec *audit.Record) {
	if rec.Setting != policy.ParentProxySetting {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.causes == nil {
		p.causes = map[policy.Reason]string{}
	}
	if p.causes[rec.Reason] == "" {
		p.causes[rec.Reason] = rec.Detail
	}
}

func (p *parentCauses) lines() (lines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, reason := range networkReasons {
		if cause := p.causes[reason]; cause != "" {
			lines = append(lines, safetext.Line("hint for "+string(reason)+": "+cause))
		}
	}
	return lines
}
