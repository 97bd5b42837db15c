package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/backlog"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// build is the whole run: judge, then triage and write under the lock.
func (o *options) build(cmd *cobra.Command) (err error) {
	o.clearSummary()
	gate := backlog.Gate{Role: o.role}
	if gate.Names, err = o.dns.Resolver(); err != nil {
		return err
	}
	gate.Names.Remember = true
	if o.policy != "" {
		if gate.Policy, err = cli.LoadPolicy(cmd, policy.Config{File: o.policy}); err != nil {
			return err
		}
	}
	if err := cli.CheckRole(gate.Policy, o.role); err != nil {
		return err
	}
	proposals, err := backlog.ReadIdeas(o.ideas)
	if err != nil {
		return cli.Fail(err)
	}
	if len(proposals) == 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "[wire-backlog] no proposals in %s; nothing to do\n", safetext.Line(o.ideas))
		return cli.Fail(o.summarise(&backlog.Plan{Cap: o.maxAdd}))
	}
	if gate.Sources, err = cli.LoadPolicy(cmd, policy.Config{Sources: []string{o.sources}}); err != nil {
		return err
	}
	if err := o.readSeen(cmd, &gate, proposals); err != nil {
		return cli.Fail(err)
	}
	for _, p := range proposals {
		gate.Judge(cmd.Context(), p)
		// Anyone can get a link onto a page, to a name whose DNS server they have stopped.
		if p.Record.Reason == policy.DNSFailure && !p.IsOffSite() {
			// An outage must not pass for a day without news.
			err = fmt.Errorf("%s:%d: %w; the backlog is unchanged", o.ideas, p.Line, p.Refusal)
			return cli.Fail(errors.Join(err, o.log(p)))
		}
	}

	plan, err := o.update(cmd, proposals)
	if err != nil {
		return cli.Fail(err)
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), plan.Report(o.apply)); err != nil {
		return cli.Fail(err)
	}
	for _, p := range proposals {
		if p.Outcome != backlog.Added {
			cli.Say(cmd, "%s:%d: %s", o.ideas, p.Line, safetext.Line(p.Fate()))
		}
	}
	if o.strict && len(plan.With(backlog.Rejected)) > 0 {
		return &cli.Exit{Status: cli.Failure}
	}
	return nil
}

// readSeen gives the gate what --seen and --off-site ask for.
func (o *options) readSeen(
	cmd *cobra.Command, gate *backlog.Gate, proposals []*backlog.Proposal,
) (err error) {
	if len(o.seen) == 0 {
		return nil
	}
	gate.Seen = backlog.NewSeen(gate.Sources.SourceURLs(), proposals)
	warn := func(err error) { cli.Say(cmd, "warning: --seen: %w", err) }
	for _, path := range o.seen {
		if err := gate.Seen.ReadLog(path, warn); err != nil {
			return fmt.Errorf("--seen: %w", err)
		}
	}
	if o.offSite {
		gate.OffSite, err = policy.Load(policy.Config{Allow: []string{"*"}})
	}
	return err
}

func (o *options) update(cmd *cobra.Command, proposals []*backlog.Proposal) (*backlog.Plan, error) {
	posts, err := backlog.ReadPosts(o.posts, func(err error) {
		cli.Say(cmd, "warning: this post is left out of the duplicate check: %w", err)
	})
	if err != nil {
		return nil, err
	}
	var lock *backlog.Lock
	if o.apply {
		if lock, err = backlog.Acquire(o.backlog); err != nil {
			return nil, err
		}
		defer lock.Release()
	}
	file, err := backlog.Read(o.backlog)
	if err != nil {
		return nil, err
	}
	plan := backlog.Triage(proposals, file, posts, o.maxAdd)
	var text []byte
	if added := plan.With(backlog.Added); len(added) > 0 {
		if text, err = file.Append(added); err != nil {
			return nil, err
		}
	}
	// The summary and the log come first, so that no entry lands without them.
	if err = o.summarise(plan); err == nil {
		err = o.log(proposals...)
	}
	if err == nil && o.apply && text != nil {
		// Dying in the next few milliseconds would leave the temporary file in the repository.
		held := make(chan os.Signal, 1)
		signal.Notify(held, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer signal.Stop(held)
		err = lock.Replace(file, text)
	}
	if err != nil {
		o.clearSummary()
	}
	return plan, err
}

func (o *options) summarise(plan *backlog.Plan) error {
	if o.summary == "" {
		return nil
	}
	return o.writeSummary(plan.Summary(o.apply))
}

// clearSummary keeps an earlier summary from passing for that of a run that fails.
func (o *options) clearSummary() {
	if info, err := os.Stat(o.summary); err == nil && info.Mode().IsRegular() {
		_ = o.writeSummary("") // A run that gets as far as its summary reports the error.
	}
}

func (o *options) writeSummary(text string) error {
	file, err := safepath.OpenFile(o.summary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func (o *options) log(proposals ...*backlog.Proposal) error {
	if o.auditLog == "" {
		return nil
	}
	file, err := audit.OpenFile(o.auditLog)
	if err != nil {
		return err
	}
	log := audit.NewLog(file, audit.LogOptions{})
	for _, p := range proposals {
		if p.Refusal == nil {
			p.Record.Detail = safetext.Cut(p.Fate(), 256)
		}
		if p.Outcome == backlog.Added && !o.apply {
			p.Record.Detail += " (dry run)"
		}
		if err = log.Commit(&p.Record); err != nil {
			break
		}
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("audit log: %w", err)
	}
	return nil
}
