// Package verdict runs the proxy's checks up to and including DNS, for the
// commands that judge a URL without connecting to it.
package verdict

import (
	"context"
	"errors"
	"net/netip"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A Lookup finds the addresses of an admitted target.
type Lookup func(context.Context, policy.Admitted) ([]netip.Addr, error)

// ErrSkipped is how a Lookup says that the address checks are to be left out.
var ErrSkipped = errors.New("not resolved")

// A Judge gives verdicts under one policy, whose report mode it ignores.
type Judge struct {
	Policy   *policy.Policy
	Lookup   Lookup
	Roleless bool // a record's role belongs to another policy
}

// Admit runs the checks that need no DNS, and notes what decided in rec.
func (j Judge) Admit(rec *audit.Record, t policy.Target) (policy.Admitted, error) {
	role := rec.Role
	if j.Roleless {
		role = ""
	}
	admitted, err := j.Policy.Enforcing().Admit(role, t)
	if err == nil && rec.Event != audit.Connect { // a tunnel's requests are judged one by one
		admitted, err = admitted.Permit(rec.Request())
	}
	rec.SetAdmitted(admitted)
	return admitted, err
}

// Resolve runs the checks on the DNS answer, and notes it in rec.
func (j Judge) Resolve(ctx context.Context, rec *audit.Record, admitted policy.Admitted) (err error) {
	rec.Resolved, err = j.Lookup(ctx, admitted)
	if errors.Is(err, ErrSkipped) {
		return nil
	}
	if err != nil {
		return err
	}
	pinned, err := admitted.Pin(rec.Resolved)
	if err == nil {
		rec.SetAdmitted(pinned.Admitted())
	}
	return err
}

// Target runs all the checks.
func (j Judge) Target(ctx context.Context, rec *audit.Record, t policy.Target) error {
	admitted, err := j.Admit(rec, t)
	if err != nil {
		return err
	}
	return j.Resolve(ctx, rec, admitted)
}
