package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// hintAtRole replaces the advice to list a host at the top level, which would
// open it to every role and undo any role's methods for it.
func (o *checkOptions) hintAtRole(err error) {
	refusal, ok := errors.AsType[*policy.Refusal](err)
	roles := o.loaded.Roles()
	if !ok || len(roles) == 0 || refusal.Reason != policy.NotAllowlisted && refusal.Reason != policy.PortNotAllowed {
		return
	}
	if o.role == "" {
		refusal.Hint = "only the top-level entries were judged; give --role, one of " + strings.Join(roles, ", ")
	} else {
		refusal.Hint = "in the role " + o.role + ", " + refusal.Hint
	}
}

func explain(text string, rec *audit.Record, err error, leftOut string) []byte {
	head := strings.TrimSpace(fmt.Sprintf("%s %s", rec.Decision, rec.Reason))
	if rec.Host == "" || strings.ContainsAny(text, "?#") {
		text = audit.Redact(text) // this output ends up in CI logs
	}
	out := fmt.Appendf(nil, "%s  %s\n", head, safetext.Line(text))
	add := func(label, value string) {
		if value != "" {
			out = fmt.Appendf(out, "  %-9s %s\n", label+":", safetext.Line(value))
		}
	}
	var refusal policy.Refusal
	if err != nil {
		refusal = *policy.RefusalIn(err)
	}
	add("why", refusal.Detail)
	add("rule", rec.Rule)
	if rec.Trust != "" {
		add("source", fmt.Sprintf("%s (%s)", rec.Source, rec.Trust))
	}
	if len(rec.Resolved) > 0 {
		add("resolved", strings.Trim(fmt.Sprint(rec.Resolved), "[]"))
	} else if err == nil {
		add("resolved", "skipped, so its addresses were not judged")
	}
	add("left out", leftOut)
	add("hint", refusal.Hint)
	return out
}
