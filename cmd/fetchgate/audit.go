package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

type auditOptions struct {
	report.Options
	replayFile string
	labels     []string
}

func auditCommand() *cobra.Command {
	o := &auditOptions{Options: report.Options{Say: say}}
	o.FailOn.AnyOK = true
	cmd := &cobra.Command{
		Use:   "audit [FILE...]",
		Short: "Summarise audit logs, explain a refusal, or try a policy on past traffic",
		Long: `Summarise audit logs: what was refused, for whom, how often and when. It reads
files or standard input, plain or gzipped, a folder's *.jsonl, and the output of
"docker compose logs" and "kubectl logs".

Exit status: 0 success, 2 bad usage or a bad policy, and 1 if --fail-on matched, a
verdict flipped, --id was not found, or the input had no record or could not all be read.`,
		Example: `  fetchgate audit --since 24h audit.jsonl
  fetchgate audit --id 7dbb580267f0e0541525 audit.jsonl
  fetchgate audit --replay edited.yml audit.jsonl audit.jsonl.1.gz
  docker compose logs fetchgate | fetchgate audit --fail-on metadata,private`,
		RunE: o.run,
	}
	flags := cmd.Flags()
	once := func(name, usage string, set func(string) error) {
		flags.Func(name, usage, func(s string) error {
			switch s = strings.TrimSpace(s); {
			case s == "": // an unset shell variable
				return errors.New("the value is empty")
			case flags.Changed(name):
				return errors.New("it may be given only once")
			}
			return set(s)
		})
	}
	formats := []string{string(report.Table), string(report.JSON), string(report.Markdown)}
	once("format", "`FORMAT` is table, json or markdown (default table; json for --records)", func(s string) error {
		s = strings.ToLower(s)
		if !slices.Contains(formats, s) {
			return errors.New("want table, json or markdown")
		}
		o.Format = report.Format(s)
		return nil
	})
	once("since", "only records since `WHEN`: a duration such as 90m or 7d, or a time", func(s string) (err error) {
		o.Filter.Since, err = report.ParseSince(s, time.Now())
		return err
	})
	once("host", "only records for `HOST`, or for the subdomains in *.example.com", func(s string) (err error) {
		o.Filter.Host, err = report.ParseHost(s)
		return err
	})
	once("role", "only records of `ROLE`", func(s string) error {
		o.Filter.Role = s
		return nil
	})
	once("id", "explain the records with the `ID` that a refusal gave", func(s string) error {
		o.Filter.ID = s
		return nil
	})
	flags.StringArrayVar(&o.labels, "label", nil, "only records with the label `KEY=VALUE`; repeatable")
	flags.Var(&o.Filter.Reasons, "reason", "only records with a `REASON[,...]`")
	flags.Var(&o.FailOn, "fail-on", "exit 1 if a record has a `REASON[,...]`; \"any\" is any refusal")
	flags.BoolVar(&o.Records, "records", false, "print the matching records as they arrive")
	flags.BoolVar(&o.Suggest, "suggest", false, "print a policy for the hosts, methods, paths and operations that were not allowed")
	flags.Var(cli.File(&o.replayFile), "replay", "list the decisions that would flip under `POLICY`")
	cmd.MarkFlagsMutuallyExclusive("records", "suggest", "replay")
	for flag, values := range map[string][]string{
		"format": formats,
		"reason": report.ReasonNames(), "fail-on": append(report.ReasonNames(), "any"),
		"since": nil, "host": nil, "role": nil, "id": nil, "label": nil,
	} {
		// It fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	return cmd
}

func (o *auditOptions) run(_ *cobra.Command, names []string) (err error) {
	if o.Filter.Labels, err = audit.ParseLabels(o.labels); err != nil {
		return err
	}
	if o.Suggest && o.Format == report.JSON {
		return hint.New("--suggest prints YAML", "leave out --format json")
	}
	if o.replayFile != "" {
		if o.Replay, err = cli.LoadPolicy(policy.Config{File: o.replayFile}, say); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return hint.New("there is no log to read", "give a FILE, or pipe a log in")
		}
		names = []string{report.Stdin}
	}
	o.Colour = term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"

	faults, err := report.Run(o.Options, names, os.Stdin, os.Stdout)
	for _, fault := range faults {
		say("%w", fault)
	}
	if len(faults) > 0 {
		return &cli.Exit{Status: cli.Failure}
	}
	return cli.Fail(err)
}
