package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/serve"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

func healthCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Ask a running proxy whether it is ready",
		Long:    "Ask a running proxy for /readyz, where there is no curl. Exit status: 0 ready, 1 not.",
		Example: "  fetchgate health --admin-listen 127.0.0.1:9090",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			host, port, err := serve.SplitAddr(addr)
			if err != nil {
				return hint.Add(fmt.Errorf("--admin-listen: %w", err),
					"give it, or FETCHGATE_ADMIN_LISTEN, the value that serve has")
			}
			if err := serve.Probe(host, port); err != nil {
				return cli.Fail(err)
			}
			fmt.Println("ready")
			return nil
		},
	}
	cli.AddWithEnv(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&addr, "admin-listen", "", "the `HOST:PORT` that serve was given")
	})
	return cmd
}
