package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/run"
	"github.com/fetchgate/fetchgate/internal/run/grant"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

func allowCommand() *cobra.Command {
	var write bool
	cmd := &cobra.Command{
		Use:   "allow [--write] PATTERN",
		Short: "Let a run that is under way reach one more host",
		Long: `Let a run that is under way read one more host, until it ends. Use another terminal:
the run's command cannot do this itself. With several runs, it lists them and asks which.

It cannot undo a deny entry, links, an api or the address checks.

Exit status: 0 allowed; 1 refused, or no run was found or chosen; 2 bad usage.`,
		Example: `  fetchgate allow docs.example.com
  fetchgate allow --write '*.example.com'`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return hint.New("allow takes one host pattern", "write it as in: fetchgate allow example.com")
			}
			g, err := policy.ParseGrant(args[0], write)
			if err != nil {
				return err
			}
			if run.IsInside() {
				return cli.Fail(hint.New("this is inside a run, whose command cannot grant a host",
					"ask your user to run `"+g.Command()+"` in another terminal"))
			}
			return cli.Fail(grant.Allow(g, grant.Console{Answers: os.Stdin, Questions: os.Stderr, Results: os.Stdout}))
		},
	}
	cmd.Flags().BoolVar(&write, "write", false, "allow any request to the host, uploads too")
	return cmd
}
