package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// confineAndGuard is confine, with the guards on files that last as long as the command.
// They are the stage's work, since the command can have the wrapper stopped.
func confineAndGuard(spec Spec) (starter, error) {
	start, err := confine(spec)
	if err != nil {
		return nil, err
	}
	return func(control *os.File, env []string) int {
		status, errs := guard(spec.Files.Pins, func() int { return start(control, env) })
		for _, err := range errs {
			if err != nil {
				fmt.Fprintln(os.Stderr, "fetchgate:", safetext.Error(err))
				status = OwnFailure
			}
		}
		return status
	}, nil
}

// guard runs the command, and returns the stage's status and what each guard found.
func guard(pins []string, command func() int) (int, []error) {
	watch, err := watchPins(pins)
	if err != nil {
		return 0, []error{err}
	}
	outputs, err := pipeOutputs()
	if err != nil {
		return 0, []error{fmt.Errorf("making a pipe for the command's output: %w", err)}
	}
	status := command()
	killNamespace()
	var errs []error
	for _, o := range outputs {
		errs = append(errs, o.finish())
	}
	return status, append(errs, watch.check())
}

// killNamespace kills every other process in the namespace whose first process this is.
func killNamespace() {
	if os.Getpid() == 1 {
		_ = unix.Kill(-1, unix.SIGKILL) // There may be none.
	}
}
