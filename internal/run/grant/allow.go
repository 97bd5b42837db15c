package grant

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// A Console is where [Allow] asks and tells.
type Console struct {
	Answers   io.Reader
	Questions io.Writer
	Results   io.Writer
}

// Allow gives g to one of the user's runs, and asks which if there may be several.
func Allow(g policy.Grant, console Console) error {
	runs, isComplete, err := findRuns()
	if err != nil {
		return err
	}
	const busy = "a run may be missing, since a socket is too busy to answer"
	switch {
	case len(runs) == 0 && !isComplete:
		return hint.New(busy, "try again")
	case len(runs) == 0:
		return hint.New("no run is under way",
			"this finds a fetchgate run of the same user and HOME, from a terminal outside any run or container")
	case !isComplete:
		fmt.Fprintln(console.Questions, "Warning: "+busy+".")
	}
	chosen := runs[0]
	if len(runs) > 1 || !isComplete {
		if chosen, err = choose(runs, g, console); err != nil {
			return err
		}
	}
	added, err := deliver(g, chosen.name)
	if err != nil {
		return err
	}
	outcome := "Allowed " + describe(g) + " until this run ends"
	if !added {
		outcome = "Nothing changed, since this run already allows " + describe(g)
	}
	_, err = fmt.Fprintf(console.Results, "%s:\n  %s\n", outcome, chosen)
	return err
}

func describe(g policy.Grant) string {
	if g.Write {
		return "any request to " + g.Pattern
	}
	return "reading from " + g.Pattern
}

func choose(runs []run, g policy.Grant, console Console) (run, error) {
	fmt.Fprintln(console.Questions, "These runs are under way:")
	for i, r := range runs {
		fmt.Fprintf(console.Questions, "  %d) %s\n", i+1, r)
	}
	fmt.Fprintf(console.Questions, "Allow %s for which? [1-%d, or Enter for none] ", describe(g), len(runs))
	lines := bufio.NewScanner(console.Answers)
	if !lines.Scan() {
		fmt.Fprintln(console.Questions)
	}
	number, err := strconv.Atoi(strings.TrimSpace(lines.Text()))
	if err != nil || number < 1 || number > len(runs) {
		return run{}, hint.New("no run was chosen, so nothing has changed", "answer with a run's number in the list")
	}
	return runs[number-1], nil
}

// deliver connects anew, since the user may have taken long to choose.
func deliver(g policy.Grant, name string) (added bool, err error) {
	conn, r, err := reach(name)
	if err != nil {
		return false, fmt.Errorf("the run has ended, or cannot be reached: %w", err)
	}
	defer conn.Close()
	if r.fault != nil {
		return false, r.fault
	}
	var answer reply
	if err = send(conn, g); err == nil {
		answer, err = receive[reply](conn)
	}
	switch {
	case err != nil:
		return false, errors.New("the run has ended without an answer")
	case answer.Failure != nil:
		return false, answer.Failure.err()
	}
	return answer.Added, nil
}
