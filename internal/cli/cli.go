// Package cli holds what the two commands share: exit statuses, messages and flags.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// Exit statuses.
const (
	Failure = 1 // a refusal, or a failure at run time
	usage   = 2 // bad usage or a bad policy
)

// An Exit is an error that sets the exit status. With no Err, nothing is printed.
type Exit struct {
	Status int
	Err    error
}

func (e *Exit) Error() string {
	if e.Err == nil {
		return "exit status " + strconv.Itoa(e.Status)
	}
	return e.Err.Error()
}

func (e *Exit) Unwrap() error { return e.Err }

// Fail marks err, if there is one, as a failure at run time. Unmarked errors are bad usage.
func Fail(err error) error {
	if err == nil {
		return nil
	}
	return &Exit{Failure, err}
}

// Execute runs a command tree and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.DisableSuggestions = true
	root.Version = Version()
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return hint.Addf(err, "see %s --help", cmd.CommandPath())
	})

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	status := usage
	if exit, ok := errors.AsType[*Exit](err); ok {
		status, err = exit.Status, exit.Err
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s: %s\n", root.Name(), withoutLogins(safetext.Error(err), os.Args))
	}
	return status
}

// Say prints one of the program's own messages on standard error.
func Say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", cmd.Root().Name(), safetext.Error(fmt.Errorf(format, args...)))
}

// AddWithEnv adds flags to cmd that also read FETCHGATE_<FLAG>. The flag wins.
func AddWithEnv(cmd *cobra.Command, define func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	define(flags)
	cmd.Flags().AddFlagSet(flags)
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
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
