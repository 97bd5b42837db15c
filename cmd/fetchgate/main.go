// Command fetchgate is an egress proxy that lets an agent read the sites it
// was meant to read, and reach nothing else.
package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/run/trust"
)

var say = cli.Printer("fetchgate")

func main() {
	trust.Launch()
	sandbox.Reenter()
	root := &cobra.Command{
		Use:   "fetchgate",
		Short: "An egress proxy that lets an agent reach its sources and nothing else",
		Example: `  fetchgate run --agent claude --write .
  fetchgate run --allow example.com -- curl https://example.com/
  fetchgate serve --allow example.com
  fetchgate check --policy fetchgate.yml https://example.com/`,
	}
	root.AddCommand(runCommand(), allowCommand(), serveCommand(), checkCommand(), auditCommand(),
		caCommand(), healthCommand(), versionCommand())
	sandbox.Exit(cli.Execute(root))
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Println(cmd.Root().Name(), "version", cli.Version())
			return cli.Fail(err)
		},
	}
}
