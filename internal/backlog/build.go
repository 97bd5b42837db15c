// Package backlog turns an agent's story proposals into entries of a YAML backlog that
// people also edit. Start at [Build.Run].
package backlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// A Build is one run of build-backlog. Its fields, except Say, are that command's flags.
type Build struct {
	Apply   bool
	MaxAdd  int
	Role    string
	OffSite bool

	// Root holds the defaults of the next four.
	Root    string
	Ideas   string
	Backlog string
	Sources string
	Posts   string

	// These may be empty.
	Policy   string
	Seen     []string
	AuditLog string
	Summary  string

	Say safetext.Printer // It prints warnings.
}

// A ConfigError is a fault in the policy, the role or the sources, and no failure of the run.
type ConfigError struct{ Err error }

func (e *ConfigError) Error() string { return e.Err.Error() }
func (e *ConfigError) Unwrap() error { return e.Err }

// Run judges the proposals, and then plans and writes under the lock. It needs a call of
// [Build.Prepare] first. Its plan is nil if it failed before there was one.
func (b *Build) Run(ctx context.Context, names *check.Resolver) (plan *Plan, err error) {
	names.Remember = true
	g := &gate{Role: b.Role, Names: names}
	if b.Policy != "" {
		if g.Policy, err = b.load(policy.Config{File: b.Policy}); err != nil {
			return nil, err
		}
	}
	if err := check.Role(g.Policy, b.Role); err != nil {
		return nil, &ConfigError{err}
	}
	proposals, err := readIdeas(b.Ideas)
	if err != nil {
		return nil, err
	}
	if len(proposals) == 0 {
		plan = &Plan{Cap: b.MaxAdd}
		return plan, b.summarise(plan)
	}
	if g.Sources, err = b.load(policy.Config{Sources: []string{b.Sources}}); err != nil {
		return nil, err
	}
	if err := b.readSeen(g, proposals); err != nil {
		return nil, err
	}
	for _, p := range proposals {
		g.judge(ctx, p)
		// An outage must not pass for a day without news. An off-site name is no sign of one,
		// since anyone can get a link onto a page, to a name whose DNS server they have stopped.
		if p.Record.Reason == policy.DNSFailure && !p.offSite {
			err = fmt.Errorf("%s:%d: %w; the backlog is unchanged", b.Ideas, p.Line, p.Refusal)
			return nil, errors.Join(err, b.log(p))
		}
	}
	return b.update(proposals)
}

func (b *Build) load(c policy.Config) (*policy.Policy, error) {
	p, err := policy.Load(c)
	if err != nil {
		return nil, &ConfigError{err}
	}
	for _, warning := range p.Warnings() {
		b.Say("warning: %s", warning)
	}
	return p, nil
}

// readSeen gives the gate what --seen and --off-site ask for.
func (b *Build) readSeen(g *gate, proposals []*Proposal) (err error) {
	if len(b.Seen) == 0 {
		return nil
	}
	g.Seen = newSeenLinks(g.Sources.SourceURLs(), proposals)
	warn := func(err error) { b.Say("warning: --seen: %w", err) }
	for _, path := range b.Seen {
		if err := g.Seen.readLog(path, warn); err != nil {
			return fmt.Errorf("--seen: %w", err)
		}
	}
	if b.OffSite {
		g.OffSite, err = policy.Load(policy.Config{Allow: []string{"*"}})
	}
	return err
}

func (b *Build) update(proposals []*Proposal) (*Plan, error) {
	posts, err := readPosts(b.Posts, func(err error) {
		b.Say("warning: this post is left out of the duplicate check: %w", err)
	})
	if err != nil {
		return nil, err
	}
	var lock *folderLock
	if b.Apply {
		if lock, err = lockFolder(b.Backlog); err != nil {
			return nil, err
		}
		defer lock.release()
	}
	file, err := Read(b.Backlog)
	if err != nil {
		return nil, err
	}
	plan := triage(proposals, file, posts, b.MaxAdd)
	var text []byte
	if added := plan.With(Added); len(added) > 0 {
		if text, err = file.Append(added); err != nil {
			return nil, err
		}
	}
	if err := b.record(plan); err != nil {
		b.clearSummary()
		return plan, err
	}
	if !b.Apply || text == nil {
		return plan, nil
	}
	// Dying in the next few milliseconds would leave the temporary file in the repository.
	held := make(chan os.Signal, 1)
	signal.Notify(held, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(held)
	if err := lock.replace(file, text); err != nil {
		b.clearSummary()
		return plan, err
	}
	return plan, nil
}

// record writes the summary and the log. They come first, so that no entry lands without them.
func (b *Build) record(plan *Plan) error {
	if err := b.summarise(plan); err != nil {
		return err
	}
	return b.log(plan.Proposals...)
}

func (b *Build) summarise(plan *Plan) error {
	if b.Summary == "" {
		return nil
	}
	return b.writeSummary(plan.markdown(b.Apply))
}

// clearSummary keeps an earlier summary from passing for that of a run that fails.
func (b *Build) clearSummary() {
	if info, err := os.Stat(b.Summary); err == nil && info.Mode().IsRegular() {
		_ = b.writeSummary("") // A run that gets as far as its summary reports the error.
	}
}

func (b *Build) writeSummary(text string) error {
	file, err := safepath.OpenFile(b.Summary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

const maxDetailBytes = 256

func (b *Build) log(proposals ...*Proposal) error {
	if b.AuditLog == "" {
		return nil
	}
	file, err := audit.OpenFile(b.AuditLog)
	if err != nil {
		return err
	}
	log := audit.NewLog(file, audit.LogOptions{})
	for _, p := range proposals {
		if p.Refusal == nil {
			p.Record.Detail = safetext.Cut(p.Fate(), maxDetailBytes)
		}
		if p.Outcome == Added && !b.Apply {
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
