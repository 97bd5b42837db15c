package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/policy"
)

// LoadPolicy loads a policy and prints its warnings.
func LoadPolicy(cmd *cobra.Command, c policy.Config) (*policy.Policy, error) {
	p, err := policy.Load(c)
	if err != nil {
		return nil, err
	}
	for _, w := range p.Warnings() {
		Say(cmd, "warning: %s", w)
	}
	return p, nil
}

// File returns a flag that names one file. An unset shell variable or a second
// value is an error, since either would silently drop a policy or a log.
func File(name *string) pflag.Value { return fileFlag{name} }

type fileFlag struct{ name *string }

func (f fileFlag) String() string { return *f.name }
func (f fileFlag) Type() string   { return "file" }

func (f fileFlag) Set(s string) error {
	switch {
	case s == "":
		return errors.New("the file name is empty")
	case *f.name != "":
		return errors.New("it may be given only once")
	}
	*f.name = s
	return nil
}
