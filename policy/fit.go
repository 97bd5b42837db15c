package policy

import (
	"fmt"
	"slices"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// This file has the faults with which a policy still loads, so that check and audit can
// read it, but must not be put in force.

// CheckTests returns an error if one of the policy's own tests fails.
func (p *Policy) CheckTests() error {
	results := p.Test()
	total := len(results)
	failed := slices.DeleteFunc(results, func(r TestResult) bool { return r.Passed })
	if len(failed) == 0 {
		return nil
	}
	first := failed[0]
	err := fmt.Errorf("%s: the policy fails %d of its %d tests, so it cannot be used: %s: got %s, want %s",
		first.Position, len(failed), total, first.URL, first.Got, first.Want)
	if first.Why != "" {
		err = fmt.Errorf("%w (%s)", err, first.Why)
	}
	cure := "mend the entry or the test; fetchgate check with the same flags lists each failure"
	if p.noCA && p.passesWithCA() {
		cure = "the tests pass only if requests are read: " + CAHint
	}
	return shortError{hint.Add(err, cure)}
}

// CAHint says how to give serve a CA.
const CAHint = "run fetchgate ca init --ca-dir DIR, and start serve with that --ca-dir"

func (p *Policy) passesWithCA() bool {
	reading := *p
	reading.noCA = false
	return reading.CheckTests() == nil
}

// CheckTokenSources returns an error if two roles name the same variable or file.
func (p *Policy) CheckTokenSources() error { return p.sharedToken }

// SharedTokenError returns the error for two roles that have one token.
func SharedTokenError(role, other string) error {
	return hint.Add(fmt.Errorf("the roles %s and %s share a token, so each could log in as the other", role, other),
		"give each role a token of its own, such as from openssl rand -hex 32")
}
