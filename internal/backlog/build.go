// Package backlog turns an agent's story proposals into entries of a YAML backlog that
// people also edit. Start at [Build.Run].
package backlog

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/cli"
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

// Run judges the proposals, and then plans and writes under the lock. It needs a call of
// [Build.Prepare] first. Its plan is nil if it failed before there was one. An error that
// [cli.Fail] has not marked is a fault in the policy, the role or the sources.
func (b *Build) Run(ctx context.Context, names *check.Resolver) (plan *Plan, err error) {
	names.Remember = true
	g := &gate{Role: b.Role, Names: names}
	if b.Policy != "" {
		if g.Policy, err = cli.LoadPolicy(policy.Config{File: b.Policy}, b.Say); err != nil {
			return nil, err
		}
		// The policy may be meant for a proxy with a CA, or for one without.
		if err := g.Policy.CheckTests(); err != nil && g.Policy.WithoutCA().CheckTests() != nil {
			return nil, err
		}
	}
	if err := check.Role(g.Policy, b.Role); err != nil {
		return nil, err
	}
	proposals, err := readIdeas(b.Ideas)
	if err != nil {
		return nil, cli.Fail(err)
	}
	if len(proposals) == 0 {
		plan = &Plan{Cap: b.MaxAdd}
		return plan, cli.Fail(b.summarise(plan))
	}
	if g.Sources, err = cli.LoadPolicy(policy.Config{Sources: []string{b.Sources}}, b.Say); err != nil {
		return nil, err
	}
	if err := b.readSeen(g, proposals); err != nil {
		return nil, cli.Fail(err)
	}
	for _, p := range proposals {
		g.judge(ctx, p)
		// An outage must not pass for a day without news. An off-site name is no sign of one,
		// since anyone can get a link onto a page, to a name whose DNS server they have stopped.
		if p.Record.Reason == policy.DNSFailure && !p.offSite {
			err = fmt.Errorf("%s:%d: %w; the backlog is unchanged", b.Ideas, p.Line, p.Refusal)
			return nil, cli.Fail(errors.Join(err, b.log(p)))
		}
	}
	plan, err = b.update(proposals)
	return plan, cli.Fail(err)
}

// readSeen gives the gate what --seen and --off-site ask for.
func (b *Build) readSeen(g *gate, proposals []*Proposal) (err error) {
	if len(b.Seen) == 0 {
		return nil
	}
	g.Seen = newSeenLinks(g.Sources.SourceURLs(), proposals)
	for _, path := range b.Seen {
		if err := g.Seen.readLog(path, b.Say); err != nil {
			return fmt.Errorf("--seen: %w", err)
		}
	}
	if b.OffSite {
		g.OffSite, err = policy.Load(policy.Config{Allow: []string{"*"}})
	}
	return err
}

func (b *Build) update(proposals []*Proposal) (*Plan, error) {
	posts, err := readPosts(b.Posts, b.Say)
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
	// The summary and the log come first, so that no entry lands without them.
	err = b.summarise(plan)
	if err == nil {
		err = b.log(plan.Proposals...)
	}
	if err == nil && b.Apply && text != nil {
		err = lock.replace(file, text)
	}
	if err != nil {
		b.clearSummary()
	}
	return plan, err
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
