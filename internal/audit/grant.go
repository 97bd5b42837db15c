package audit

import "github.com/fetchgate/fetchgate/policy"

// anyMethod is the method in the record of a grant that admits any request.
const anyMethod = "*"

// NewGrant returns the record of a grant to a role. p is the policy that has it.
func NewGrant(g policy.Grant, role string, p *policy.Policy) *Record {
	r := New(Grant, p)
	r.Decision = policy.Allowed
	r.Role = role
	r.Host = g.Pattern
	r.Rule = g.Command()
	if g.Write {
		r.Method = anyMethod
	}
	return &r
}

// Granted returns what a record with the event [Grant] has granted.
func (r *Record) Granted() policy.Grant {
	return policy.Grant{Pattern: r.Host, Write: r.Method == anyMethod}
}
