package report

import (
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// This file keeps a brief from advising what the user has granted since.

// Grants returns a line for each grant.
func (b *Brief) Grants() (lines []string) {
	for _, g := range b.summary.grants.first {
		flag := "--allow "
		if g.Write {
			flag = "--allow-write "
		}
		lines = append(lines, safetext.Line("granted for this run only: "+flag+safetext.ShellWord(g.Host)))
	}
	return lines
}

// follow gives the adviser's policy the grant that rec tells of.
func (a *adviser) follow(rec *audit.Record) {
	if granted, _, err := a.policy.WithGrant(rec.Role, rec.Granted()); err == nil {
		a.policy = granted
	}
}

// questionOf returns what a policy was asked for a refusal. It is zero if no grant could change the answer.
func questionOf(reason policy.Reason, rec *audit.Record) policy.Question {
	target, ok := replayable(rec)
	if !ok || !reason.Grantable() {
		return policy.Question{}
	}
	question := policy.Question{Role: rec.Role, Target: target, Resolved: slices.Clone(rec.Resolved)}
	if rec.Method != "" {
		question.Request = &policy.Request{Method: rec.Method, Traits: slices.Clone(rec.Traits)}
		if reason == policy.OperationNotAllowed {
			question.Request.Content = &policy.Content{} // Only an entry that reads no body admits this.
		}
	}
	return question
}

// curesLeft returns those of a group's cures that no grant has made needless.
func (a *adviser) curesLeft(g groupValue) (left []cure) {
	for i, c := range g.cures {
		verdict, err := a.policy.Enforcing().Judge(g.questions[i])
		if err != nil || !policy.IsGrantRule(verdict.Admitted.Basis().Rule) {
			left = append(left, c)
		}
	}
	return left
}
