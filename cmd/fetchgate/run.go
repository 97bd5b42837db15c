package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

type runOptions struct {
	sharedFlags
	run.Options
}

func runCommand() *cobra.Command {
	o := &runOptions{Options: run.Options{Say: say}}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command whose only network is the proxy",
		Long: `Run a command whose only network is the proxy. It needs Linux, but not root.
What you do not name is closed:

  Hosts      --allow lets it read a host, and --allow-write send it anything.
  Files      It sees the system, its programs and the working folder, all read-only.
             --read shows more, and --write lets it change a path.
  Variables  It gets those of the locale, terminal, paths and toolchains. --env adds
             more, and --secret lets it use a key that it cannot read.

When the command ends, run lists what was refused, and what would allow it.

Exit status: the command's; 3 if it succeeded but --fail-on-deny saw a refusal; 125 if
fetchgate failed; 126, 127 and 128+N as in a shell; 2 if no policy was given.`,
		Example: `  fetchgate run --agent claude --write .
  fetchgate run --allow example.com -- curl https://example.com/
  fetchgate run --allow github.com --write . --env 'APP_*' -- make test
  fetchgate run --sources sources.yml --allow api.anthropic.com --write ideas.jsonl -- claude -p "..."`,
	}
	o.addTo(cmd)
	o.addAgent(cmd, "give the coding agent `NAME` its model, key, settings and history, and run it if there is no command")
	cli.AddWithEnv(cmd, func(flags *pflag.FlagSet) {
		flags.Var(cli.File(&o.Files.AuditLog), "audit-log", "append the audit log to `FILE` (default: keep none)")
	})
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.Role, "role", "",
		"give the command this `ROLE`, with no token (default: the top-level entries only)")
	flags.StringArrayVar(&o.policy.Secrets, "secret", nil,
		"for `NAME@HOST[,HOST]`, give the command a placeholder for the variable NAME, "+
			"and send its value only to those hosts; repeatable")
	flags.StringArrayVar(&o.Env, "env", nil,
		"also give the command the variable `NAME`, those that match 'PREFIX_*', or NAME=VALUE; repeatable")
	flags.BoolVar(&o.Confine, "confine", true,
		"confine the command's files and processes; --confine=false lets it read and change all of yours")
	flags.StringArrayVar(&o.Files.Write, "write", nil,
		"let the command change `PATH`, creating it if need be, as a folder if it ends in /; repeatable")
	flags.StringArrayVar(&o.Files.Read, "read", nil, "show `PATH` to the command, read-only; repeatable")
	flags.StringArrayVar(&o.Files.Scratch, "scratch", nil,
		"let the command change `PATH`, and throw the changes away; repeatable")
	flags.Func("host-port", "let the command reach `PORT` of this machine's localhost; repeatable", o.addHostPort)
	flags.Func("publish", "let this machine's localhost:`PORT` reach the command's server, whose pages then "+
		"run in your browser, which has a full network; repeatable", o.addPublished)
	addLabels(flags, &o.Labels)
	flags.BoolVar(&o.FailOnDeny, "fail-on-deny", false, "exit 3 if the command succeeded but something was refused")
	flags.BoolVar(&o.Sandbox.UnixSockets, "allow-unix-sockets", false,
		"let the command use Unix sockets, such as Docker's, which may be a way out")
	flags.BoolVar(&o.Sandbox.NoIsolate, "no-isolate", false,
		"only set the proxy variables, which the command can ignore")

	readEnv := cmd.PreRunE
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return ownFailure(cmp.Or(run.CheckSecretFlags(os.Args[1:]), cmd.Parent().FlagErrorFunc()(cmd, err)))
	})
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error { return ownFailure(readEnv(cmd, args)) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := o.run(cmd, args)
		if err == nil && status != 0 {
			return &cli.Exit{Status: status}
		}
		return ownFailure(err)
	}
	return cmd
}

// ownFailure gives an error a status that cannot be mistaken for the command's.
func ownFailure(err error) error {
	if err == nil || errors.Is(err, errNoPolicy) {
		return err
	}
	return &cli.Exit{Status: sandbox.OwnFailure, Err: err}
}

func (o *runOptions) addHostPort(text string) error {
	return addPort(&o.Sandbox.HostPorts, o.Sandbox.Publish, text, 1)
}

func (o *runOptions) addPublished(text string) error {
	return addPort(&o.Sandbox.Publish, o.Sandbox.HostPorts, text, sandbox.FirstPublishable)
}

// addPort refuses a port that is relayed the other way too, since its connections would loop.
func addPort(ports *[]uint16, otherWay []uint16, text string, lowest uint64) error {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	switch {
	case err != nil || port == 0:
		return fmt.Errorf("want one port, from %d to 65535, with no host", lowest)
	case port < lowest:
		return fmt.Errorf("that port is privileged; have the server use one from %d to 65535", lowest)
	case slices.Contains(*ports, uint16(port)):
		return errors.New("that port is given twice")
	case slices.Contains(otherWay, uint16(port)):
		return errors.New("that port is given to both --host-port and --publish, and can lead only one way")
	case len(*ports) == sandbox.MaxHostPorts:
		return fmt.Errorf("the limit is %d ports", sandbox.MaxHostPorts)
	}
	*ports = append(*ports, uint16(port))
	return nil
}

// settleConfinement turns confinement off under --no-isolate, and refuses the flags that need it.
func (o *runOptions) settleConfinement(flags *pflag.FlagSet) error {
	namesPaths := slices.ContainsFunc([]string{"write", "read", "scratch"}, flags.Changed)
	switch {
	case o.Sandbox.NoIsolate && (namesPaths || o.Confine && flags.Changed("confine")):
		return hint.New("--no-isolate cannot be used with --confine, --write, --read or --scratch",
			"leave out --no-isolate")
	case !o.Confine && namesPaths:
		return hint.New("--confine=false cannot be used with --write, --read or --scratch",
			"leave out --confine=false")
	case o.agent != nil && (o.Sandbox.NoIsolate || !o.Confine):
		return hint.New("--agent cannot be used with --confine=false or --no-isolate, since the agent needs a private home",
			"leave those out, and show it more with --read and --write; or leave out --agent, and --allow its model's host")
	}
	o.Confine = o.Confine && !o.Sandbox.NoIsolate
	return nil
}

func (o *runOptions) run(cmd *cobra.Command, argv []string) (status int, err error) {
	// A closed standard error must not cost the command its status.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := run.CheckSecretFlags(os.Args[1:]); err != nil {
		return 0, err
	}
	if err := o.settleConfinement(cmd.Flags()); err != nil {
		return 0, err
	}
	if o.Sandbox.NoIsolate && len(o.Sandbox.HostPorts) > 0 {
		return 0, hint.New("--no-isolate cannot be used with --host-port",
			"leave out one of them; a command that is not isolated reaches every port")
	}
	if o.Sandbox.NoIsolate && len(o.Sandbox.Publish) > 0 {
		return 0, hint.New("--no-isolate cannot be used with --publish",
			"leave out one of them; a command that is not isolated listens on the machine's own ports")
	}
	// What a killed run's command has left must be disarmed before any file is read.
	if err := sweep.Recover(say); err != nil {
		return 0, err
	}
	if err := o.configure(&o.Proxy, nil); err != nil {
		return 0, err
	}
	o.PolicyFile = o.policy.File
	if file.Stat(o.PolicyFile).IsSpecial() {
		o.PolicyFile = "the policy" // A name such as /dev/fd/63 is none that the user could open.
	}
	o.Agent = o.agent
	o.Sandbox.Argv = argv
	o.Files.HostsFile = o.hostsFile
	return run.Run(cmd.Context(), o.Options)
}
