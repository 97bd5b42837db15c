package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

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

// Count returns a decimal flag with a lower bound. pflag's own would read 010 as eight.
func Count(n *int, least int) pflag.Value { return countFlag{n, least} }

type countFlag struct {
	n     *int
	least int
}

func (c countFlag) String() string { return strconv.Itoa(*c.n) }
func (c countFlag) Type() string   { return "int" }

func (c countFlag) Set(s string) error {
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil || int(n) < c.least {
		return fmt.Errorf("want a whole number, %d or more", c.least)
	}
	*c.n = int(n)
	return nil
}

// AddWithEnv adds flags to cmd that also read FETCHGATE_<FLAG>. The flag wins.
func AddWithEnv(cmd *cobra.Command, define func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	define(flags)
	cmd.Flags().AddFlagSet(flags)
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		var err error
		if earlier != nil {
			err = earlier(cmd, args)
		}
		flags.VisitAll(func(f *pflag.Flag) {
			if err == nil && !f.Changed {
				err = setFromEnv(f)
			}
		})
		return err
	}
}

func setFromEnv(f *pflag.Flag) error {
	name := "FETCHGATE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
	values := []string{os.Getenv(name)}
	if _, repeatable := f.Value.(pflag.SliceValue); repeatable {
		values = strings.Split(values[0], ",")
	}
	for _, v := range values {
		if v = strings.TrimSpace(v); v == "" {
			continue
		}
		if err := f.Value.Set(v); err != nil {
			return fmt.Errorf("%s=%q: %w", name, v, err)
		}
	}
	return nil
}
