// Package cli holds what the two commands share: exit statuses, messages and flags.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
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

// Execute runs a command tree on this process's arguments, and returns the exit status.
func Execute(root *cobra.Command) int {
	root.SetOut(os.Stdout) // Otherwise cobra prints some of its help on standard error.
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.DisableSuggestions = true
	root.Version = Version()
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return hint.Addf(err, "see %s --help", cmd.CommandPath())
	})

	err := root.Execute()
	if err == nil {
		return 0
	}
	status := usage
	if exit, ok := errors.AsType[*Exit](err); ok {
		status = exit.Status
		err = exit.Err
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), withoutLogins(safetext.Error(err), os.Args))
	}
	return status
}

// Printer returns the function with which a program prints its own messages on standard error.
func Printer(program string) safetext.Printer {
	return func(format string, args ...any) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", program, safetext.Error(fmt.Errorf(format, args...)))
	}
}

// withoutLogins masks the login of each URL in args, since the error about a mistyped
// flag quotes its argument.
func withoutLogins(message string, args []string) string {
	login := regexp.MustCompile(`://[^/:]*:[^/]*@`)
	for _, arg := range args {
		if found := login.FindString(arg); found != "" {
			message = strings.ReplaceAll(message, found, "://***@")
		}
	}
	return message
}

// version is set by the linker, in a release and in the image.
var version string

// Version describes this build, like "v1.2.3 (go1.26.0 linux/amd64)".
func Version() string {
	release := version
	// The go command records the module's version, or derives one from git.
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		release = cmp.Or(release, info.Main.Version)
	}
	return fmt.Sprintf("%s (%s %s/%s)", cmp.Or(release, "devel"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// LoadPolicy loads a policy and prints its warnings.
func LoadPolicy(c policy.Config, say safetext.Printer) (*policy.Policy, error) {
	p, err := policy.Load(c)
	if err != nil {
		return nil, err
	}
	for _, warning := range p.Warnings() {
		say("warning: %s", warning)
	}
	return p, nil
}
