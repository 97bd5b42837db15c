package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

type auditOptions struct {
	format           report.Format
	filter           report.Filter
	failOn           report.Reasons
	records, suggest bool
	replay           string
	labels           []string
}

func auditCommand() *cobra.Command {
	o := &auditOptions{failOn: report.Reasons{AnyOK: true}}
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
	once("format", "`FORMAT` is table, json or markdown (default table; json for --records)", func(s string) error {
		if o.format = report.Format(strings.ToLower(s)); !slices.Contains([]report.Format{report.Table, report.JSON, report.Markdown}, o.format) {
			return errors.New("want table, json or markdown")
		}
		return nil
	})
	once("since", "only records since `WHEN`: a duration such as 90m or 7d, or a time", func(s string) (err error) {
		o.filter.Since, err = report.ParseSince(s, time.Now())
		return err
	})
	once("host", "only records for `HOST`, or for the subdomains in *.example.com", func(s string) (err error) {
		o.filter.Host, err = report.ParseHost(s)
		return err
	})
	once("role", "only records of `ROLE`", func(s string) error { o.filter.Role = s; return nil })
	once("id", "explain the records with the `ID` that a refusal gave", func(s string) error { o.filter.ID = s; return nil })
	flags.StringArrayVar(&o.labels, "label", nil, "only records with the label `KEY=VALUE`; repeatable")
	flags.Var(&o.filter.Reasons, "reason", "only records with a `REASON[,...]`")
	flags.Var(&o.failOn, "fail-on", "exit 1 if a record has a `REASON[,...]`; \"any\" is any refusal")
	flags.BoolVar(&o.records, "records", false, "print the matching records as they arrive")
	flags.BoolVar(&o.suggest, "suggest", false, "print a policy for the hosts, paths and operations that were not allowed")
	flags.Var(cli.File(&o.replay), "replay", "list the decisions that would flip under `POLICY`")
	cmd.MarkFlagsMutuallyExclusive("records", "suggest", "replay")
	for flag, values := range map[string][]string{
		"format": {string(report.Table), string(report.JSON), string(report.Markdown)},
		"reason": report.ReasonNames(), "fail-on": append(report.ReasonNames(), "any"),
		"since": nil, "host": nil, "role": nil, "id": nil, "label": nil,
	} {
		// It fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	return cmd
}

func (o *auditOptions) view(cmd *cobra.Command, out report.Output) (report.View, error) {
	switch {
	case o.records:
		return report.NewRecords(out), nil
	case o.suggest && out.Format == report.JSON:
		return nil, hint.Add(errors.New("--suggest prints YAML"), "leave out --format json")
	case o.suggest:
		return report.NewSuggestion()
	case o.replay != "":
		p, err := cli.LoadPolicy(cmd, policy.Config{File: o.replay})
		if err != nil {
			return nil, err
		}
		return report.NewReplay(p), nil
	case o.filter.ID != "":
		return report.NewStory(o.filter.ID), nil
	}
	return report.NewSummary(), nil
}

func (o *auditOptions) output(cmd *cobra.Command, w io.Writer) report.Output {
	out := report.Output{W: w, Format: o.format}
	if out.Format == "" {
		if out.Format = report.Table; o.records {
			out.Format = report.JSON
		}
	}
	file, ok := cmd.OutOrStdout().(*os.File)
	out.Colour = ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return out
}

func (o *auditOptions) run(cmd *cobra.Command, names []string) error {
	w := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	out := o.output(cmd, w)
	labels, err := audit.ParseLabels(o.labels)
	if err != nil {
		return err
	}
	o.filter.Labels = labels
	view, err := o.view(cmd, out)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return hint.Add(errors.New("there is no log to read"), "give a FILE, or pipe a log in")
		}
		names = []string{"-"}
	}

	var reader audit.Reader
	var faults []error // each makes the exit status 1
	fault := func(when bool, format string, args ...any) {
		if when {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	var logs []string
	for _, name := range names {
		found, err := logsAt(name)
		fault(err != nil, "%w", err)
		logs = append(logs, found...)
	}
	matched := 0
	var failing int64
	// The filter comes second, since it may drop the record that answers a challenge.
	challenges := report.NewChallenges(func(e report.Entry) {
		if !o.filter.Match(e.Record) {
			return
		}
		matched++
		if !o.records {
			view.Take(e)
		}
		if !e.Answered && o.failOn.Match(e.Record) {
			failing += report.Weight(e.Record)
		}
	})
	story, _ := view.(*report.Story)
	for _, name := range logs {
		err := readLog(cmd, &reader, name, w, func(read audit.Entry) {
			e := report.Entry{Record: read.Record, Raw: read.Raw}
			if story != nil {
				story.Observe(e)
			}
			if o.records && o.filter.Match(e.Record) {
				view.Take(e) // This view cannot wait for a challenge's answer.
			}
			challenges.Take(e)
		})
		if err := w.Flush(); err != nil {
			return cli.Fail(err)
		}
		fault(err != nil, "%w", err)
	}
	challenges.Flush()

	missing := o.filter.ID != "" && matched == 0
	if reader.Records > 0 && !missing {
		if err := errors.Join(view.Print(out, &reader), w.Flush()); err != nil {
			return cli.Fail(err)
		}
	}
	// The summary and the replay count these themselves.
	if reader.Unreadable > 0 && (reader.Records == 0 || o.records || o.suggest || o.filter.ID != "") {
		cli.Say(cmd, "warning: unreadable lines: %d, the first at %s", reader.Unreadable, reader.FirstUnreadable)
	}
	newer := fmt.Errorf("records in a newer format, which were not read: %d", reader.Newer)
	fault(reader.Newer > 0, "%w", hint.Add(newer, "upgrade fetchgate"))
	fault(reader.Records == 0 && len(faults) == 0, "the input holds no audit record")
	fault(reader.Records > 0 && missing, "no matching record has the id %q", o.filter.ID)
	fault(failing > 0, "records that match --fail-on: %d", failing)
	if replay, ok := view.(*report.Replay); ok {
		fault(replay.Flips() > 0, "decisions that would flip: %d", replay.Flips())
	}
	for _, err := range faults {
		cli.Say(cmd, "%w", err)
	}
	if len(faults) > 0 {
		return &cli.Exit{Status: cli.Failure}
	}
	return nil
}

func readLog(cmd *cobra.Command, reader *audit.Reader, name string, w *bufio.Writer, each func(audit.Entry)) (err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}()
	if name == "-" {
		name = "stdin"
		return reader.Read(name, flushFirst{cmd.InOrStdin(), w}, each)
	}
	file, err := safepath.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return reader.Read(name, flushFirst{file, w}, each)
}

// flushFirst shows what has been printed before it waits for more input.
type flushFirst struct {
	r io.Reader
	w *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.w.Flush(); err != nil {
		return 0, err
	}
	return f.r.Read(p)
}
