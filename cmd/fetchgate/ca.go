package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

func caCommand() *cobra.Command {
	var dir string
	initialise := &cobra.Command{
		Use:     "init",
		Short:   "Write a new CA, never over an old one",
		Example: "  fetchgate ca init --ca-dir ca\n  fetchgate serve --policy fetchgate.yml --ca-dir ca",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if dir == "" {
				return hint.New("there is no folder to write to", "give --ca-dir DIR")
			}
			if err := ca.Init(dir); err != nil {
				return cli.Fail(err)
			}
			fmt.Println(safetext.Line(fmt.Sprintf("Have clients trust %s, and keep %s from them.",
				filepath.Join(dir, ca.CertFile), filepath.Join(dir, ca.KeyFile))))
			return nil
		},
	}
	cli.AddWithEnv(initialise, func(flags *pflag.FlagSet) {
		flags.Var(cli.File(&dir), "ca-dir", "write ca.pem and ca-key.pem into `DIR`")
	})
	cmd := &cobra.Command{
		Use:   "ca",
		Short: "Make the CA that serve needs to inspect requests",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return hint.New("ca needs a command", "fetchgate ca init --ca-dir DIR")
		},
	}
	cmd.AddCommand(initialise)
	return cmd
}
