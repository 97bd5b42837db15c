package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// This file has the faults with which a policy still loads, so that check and audit can
// read it, but must not be put in force.

// CheckTests returns an error if one of the policy's own tests fails.
func (p *Policy) CheckTests() error {
	failed := p.failedTests()
	if len(failed) == 0 {
		return nil
	}
	first := failed[0]
	err := fmt.Errorf("%s: the policy fails %d of its %d tests, so it cannot be used: %s: got %s, want %s",
		first.Position, len(failed), len(p.tests), first.URL, first.Got, first.Want)
	if first.Why != "" {
		err = fmt.Errorf("%w (%s)", err, first.Why)
	}
	return shortError{hint.Add(err, p.cureForTests())}
}

// CAHint says how to give serve a CA.
const CAHint = "run fetchgate ca init --ca-dir DIR, and start serve with that --ca-dir"

// cureForTests blames the proxy's set-up if the tests would pass under another.
func (p *Policy) cureForTests() string {
	withCA, withAddresses := *p, *p
	withCA.noCA = false
	withAddresses.upstreamNames = false
	withoutCA := p.WithoutCA()
	withoutCA.secretHosts = nil // They would keep their hosts inspected.
	switch {
	case len(withCA.failedTests()) == 0:
		return "the tests pass only if requests are read: " + CAHint
	case len(withoutCA.failedTests()) == 0:
		return "with a CA, as under run, an entry that only names a host admits only reading, or a model's api; " +
			"give the entry methods, or the test the method that clients use"
	case len(withAddresses.failedTests()) == 0:
		return "--upstream-names leaves addresses to the parent, so remove the tests that have resolves"
	}
	return "mend the entry or the test; fetchgate check with the same flags lists each failure"
}

func (p *Policy) failedTests() []TestResult {
	return slices.DeleteFunc(p.Test(), func(r TestResult) bool { return r.Passed })
}

// CheckConflicts returns an error if two roles name the same variable or file for their tokens,
// or if an entry undoes the api that a model's host has under a CA.
func (p *Policy) CheckConflicts() error {
	if p.noCA {
		return p.sharedToken
	}
	return cmp.Or(p.sharedToken, p.undoneAPI)
}

// SharedTokenError returns the error for two roles that have one token.
func SharedTokenError(role, other string) error {
	return hint.Add(fmt.Errorf("the roles %s and %s share a token, so each could log in as the other", role, other),
		"give each role a token of its own, such as from openssl rand -hex 32")
}
