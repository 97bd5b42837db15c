package proxy

import (
	"context"
	"strings"

	"github.com/fetchgate/fetchgate/policy"
)

// parse sets the target from its text on the wire.
func (f *flow) parse(raw string, parse func(string) (policy.Target, error)) (err error) {
	if f.target, err = parse(raw); err == nil && hasUnicodeHost(raw) {
		f.target, err = policy.Target{}, &policy.Refusal{Reason: policy.InvalidTarget, Detail: "the host is not ASCII"}
	}
	f.rec.SetTarget(f.target, raw)
	return err
}

// admit checks the target against the lists, and the role against its limits.
func (f *flow) admit() (policy.Admitted, error) {
	admitted, err := f.rules.Admit(f.rec.Role, f.target)
	if err != nil {
		return admitted, err
	}
	f.rec.SetAdmitted(admitted)
	return admitted, f.charge()
}

// hasUnicodeHost finds a name that the client should have converted itself.
// Converting it here could pick another host than the client means.
func hasUnicodeHost(raw string) bool {
	if _, rest, ok := strings.Cut(raw, "://"); ok {
		raw = rest
	}
	i := strings.IndexFunc(raw, func(r rune) bool { return r > '~' || r == '/' || r == '?' || r == '#' })
	return i >= 0 && raw[i] > '~'
}

// pin resolves the target, once, and vets the answer.
func (f *flow) pin(ctx context.Context, admitted policy.Admitted) (policy.Pinned, error) {
	// A DNS query can carry data too, so none is sent while nothing can be logged.
	if err := f.server.log.Err(); err != nil {
		return policy.Pinned{}, auditFailure(err)
	}
	answer, err := f.server.cfg.Resolver.Lookup(ctx, admitted)
	if err != nil {
		return policy.Pinned{}, err
	}
	f.rec.Resolved = answer
	return f.vet(admitted)
}

func (f *flow) vet(admitted policy.Admitted) (policy.Pinned, error) {
	pinned, err := admitted.Pin(f.rec.Resolved)
	if err == nil {
		f.rec.SetAdmitted(pinned.Admitted())
	}
	return pinned, err
}
