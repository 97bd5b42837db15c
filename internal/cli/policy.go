package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// LoadPolicy loads a policy and prints its warnings.
func LoadPolicy(cmd *cobra.Command, c policy.Config) (*policy.Policy, error) {
	p, err := policy.Load(c)
	if err != nil {
		return nil, err
	}
	for _, warning := range p.Warnings() {
		Say(cmd, "warning: %s", warning)
	}
	return p, nil
}

// CheckRole rejects a --role that the policy does not define.
func CheckRole(p *policy.Policy, role string) error {
	switch {
	case role == "" || p != nil && slices.Contains(p.Roles(), role):
		return nil
	case p == nil || len(p.Roles()) == 0:
		return hint.Add(fmt.Errorf("--role: there is no role %q", role),
			"give a --policy that has roles")
	}
	return hint.Addf(fmt.Errorf("--role: there is no role %q", role),
		"the roles are %s", strings.Join(p.Roles(), ", "))
}
