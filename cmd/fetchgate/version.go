package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), cmd.Root().Name(), "version", cli.Version())
			return cli.Fail(err)
		},
	}
}
