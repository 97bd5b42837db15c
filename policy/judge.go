package policy

import (
	"cmp"
	"net/netip"
)

// A Question is what [Policy.Judge] is asked.
type Question struct {
	Role   string
	Target Target
	// Request is nil for a tunnel, whose requests are judged one by one, if at all.
	Request *Request
	// Resolved holds the target's addresses. If it is nil, the address checks are left out.
	Resolved []netip.Addr
	Aliases  []string // those that led to Resolved
}

// A Verdict holds the result of each check that passed. The other fields are zero.
type Verdict struct {
	Admitted Admitted     // It is narrowed by every check that passed.
	Resolved []netip.Addr // It is the answer that was judged, even if that was refused.
	Pinned   Pinned
}

// Judge runs the checks in their order: Admit, Permit and Pin. It stops at the first
// error, and returns that along with the verdict so far.
func (p *Policy) Judge(q Question) (Verdict, error) {
	admitted, err := p.Admit(q.Role, q.Target)
	verdict := Verdict{Admitted: admitted}
	if err == nil && q.Request != nil {
		verdict, err = verdict.Permit(*q.Request)
	}
	if err == nil && q.Resolved != nil {
		verdict, err = verdict.Pin(Answer{Addrs: q.Resolved, Aliases: q.Aliases})
	}
	return verdict, err
}

// Permit returns the verdict after [Admitted.Permit], or as it was if that refuses.
func (v Verdict) Permit(r Request) (Verdict, error) {
	admitted, err := v.Admitted.Permit(r)
	if err == nil {
		v.Admitted = admitted
	}
	return v, err
}

// Pin returns the verdict after [Admitted.CheckAliases] and [Admitted.Pin]. If one refuses,
// only the addresses are added.
func (v Verdict) Pin(answer Answer) (Verdict, error) {
	v.Resolved = answer.Addrs
	if err := v.Admitted.CheckAliases(answer.Aliases); err != nil {
		return v, err
	}
	pinned, err := v.Admitted.Pin(answer.Addrs)
	if err == nil {
		v.Admitted = pinned.Admitted()
		v.Pinned = pinned
	}
	return v, err
}

// A test is one item of a policy's tests list.
type test struct {
	position string
	url      string
	role     string
	method   string
	resolves []netip.Addr
	want     Outcome
}

// An Outcome is what a test wants or gets. One that wants any refusal has no Reason.
type Outcome struct {
	Decision Decision // Allowed or Denied
	Reason   Reason
}

// String returns the outcome as a test's want key spells it.
func (o Outcome) String() string { return cmp.Or(string(o.Reason), string(o.Decision)) }

// A TestResult is the result of one of the policy's own tests.
type TestResult struct {
	Position string // file:line
	URL      string
	Want     Outcome
	Got      Outcome
	Passed   bool
	Why      string // the detail of the refusal that it got, if any
}

// Test runs the policy's tests, offline and enforcing. One without resolves
// stops before the address checks.
func (p *Policy) Test() []TestResult {
	p = p.Enforcing().OnMachine(nil)
	results := make([]TestResult, len(p.tests))
	for i, t := range p.tests {
		got := Outcome{Decision: Allowed}
		why := ""
		if err := p.runTest(t); err != nil {
			refusal := RefusalIn(err)
			got = Outcome{Decision: Denied, Reason: refusal.Reason}
			why = refusal.Detail
		}
		passed := got == t.want || t.want.Reason == "" && got.Decision == t.want.Decision
		results[i] = TestResult{Position: t.position, URL: t.url, Want: t.want, Got: got, Passed: passed, Why: why}
	}
	return results
}

func (p *Policy) runTest(t test) error {
	target, err := ParseRequestTarget(t.url)
	if err != nil {
		return err
	}
	request := NewRequest(t.method, t.url, nil, false)
	_, err = p.Judge(Question{Role: t.role, Target: target, Request: &request, Resolved: t.resolves})
	return err
}
