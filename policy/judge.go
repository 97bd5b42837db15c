package policy

import "net/netip"

// A Question is what [Policy.Judge] is asked.
type Question struct {
	Role   string
	Target Target
	// Request is nil for a tunnel, whose requests are judged one by one, if at all.
	Request *Request
	// Resolved holds the target's addresses. If it is nil, the address checks are left out.
	Resolved []netip.Addr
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
		verdict, err = verdict.Pin(q.Resolved)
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

// Pin returns the verdict after [Admitted.Pin]. If that refuses, only the answer is added.
func (v Verdict) Pin(answer []netip.Addr) (Verdict, error) {
	v.Resolved = answer
	pinned, err := v.Admitted.Pin(answer)
	if err == nil {
		v.Admitted = pinned.Admitted()
		v.Pinned = pinned
	}
	return v, err
}
