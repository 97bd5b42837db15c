package cli

import (
	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/policy"
)

// LoadPolicy loads a policy and prints its warnings.
func LoadPolicy(cmd *cobra.Command, c policy.Config) (*policy.Policy, error) {
	p, err := policy.Load(c)
	if err == nil {
		Warn(cmd, p)
	}
	return p, err
}

// Warn prints a policy's warnings.
func Warn(cmd *cobra.Command, p *policy.Policy) {
	for _, w := range p.Warnings() {
		Say(cmd, "warning: %s", w)
	}
}
