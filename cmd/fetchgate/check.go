package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/serve"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/resolver"
)

const maxURLBytes = 64 << 10

type checkOptions struct {
	sharedFlags
	json   bool
	role   string
	method string

	judged, refused int
}

func checkCommand() *cobra.Command {
	o := &checkOptions{}
	cmd := &cobra.Command{
		Use:   "check [URL...]",
		Short: "Give the proxy's verdict on URLs, or test a policy",
		Long: `Give the proxy's verdict on each URL, with the deciding rule and a hint. It asks
DNS but never connects. "-" reads URLs from standard input, and a bare host means
https://host/. With no URL, it validates the policy, runs its tests, and lists the
hosts that can receive data of the agent's choosing. It judges as run does: a serve
without --ca-dir lets any request through to a host that may only be read here.

Exit status: 0 all allowed or passed, 1 a refusal or a failed test, 2 a bad policy or usage.`,
		Example: `  fetchgate check --policy fetchgate.yml
  fetchgate check --policy fetchgate.yml https://openai.com/news/ example.com
  fetchgate check --policy pipeline.yml --role wire-scout --method POST https://huggingface.co/api/x
  fetchgate check --agent claude
  fetchgate check --allow example.com --resolve example.com=10.0.0.1 example.com
  fetchgate check --policy fetchgate.yml --no-resolve --json - < urls.txt`,
		RunE: o.run,
	}
	o.addTo(cmd)
	o.addAgent(cmd, "add what run adds for the coding agent `NAME`, and print that if there is no URL")
	o.dns.AddOffline(cmd.Flags())
	cmd.Flags().BoolVar(&o.json, "json", false, "print one audit record for each URL")
	cmd.Flags().StringVar(&o.role, "role", "", "judge for this `ROLE` (default: the top-level entries only)")
	cmd.Flags().StringVar(&o.method, "method", http.MethodGet, "judge a request with this `METHOD`")
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, args []string) error {
	checker, err := o.newChecker()
	if err != nil {
		return err
	}
	if len(args) == 0 {
		out := os.Stdout
		if o.json {
			out = os.Stderr // Standard output is for records only.
		}
		if o.agent != nil {
			fmt.Fprintf(out, "%s adds:\n\n%s\n", o.agent.Flag(), o.agent.Text)
		}
		return o.testPolicy(out, checker.Policy)
	}
	for _, arg := range args {
		if arg == "-" {
			err = o.checkStdin(cmd.Context(), checker)
		} else {
			err = o.print(checker.Check(cmd.Context(), arg))
		}
		if err != nil {
			return cli.Fail(err)
		}
	}
	switch {
	case o.judged == 0:
		return errors.New("standard input holds no URL")
	case o.refused > 0:
		return &cli.Exit{Status: cli.Failure}
	}
	return nil
}

func (o *checkOptions) newChecker() (*check.Checker, error) {
	checker := &check.Checker{Role: o.role, ScreenURL: proxy.ScreenURL}
	var err error
	if checker.Policy, err = o.load(); err != nil {
		return nil, err
	}
	if err := check.Role(checker.Policy, o.role); err != nil {
		return nil, err
	}
	if checker.Method, err = check.ParseMethod(o.method); err != nil {
		return nil, err
	}
	if checker.Resolver, err = o.dns.Resolver(); err != nil {
		return nil, err
	}
	checker.Resolver.Hosts, err = resolver.LoadHosts(o.hostsFile, say)
	return checker, err
}

func (o *checkOptions) checkStdin(ctx context.Context, checker *check.Checker) error {
	return file.Lines(os.Stdin, maxURLBytes, func(line file.Line) error {
		if line.TooLong {
			label := fmt.Sprintf("(line %d)", line.Number)
			return o.print(checker.RefuseInput(label, "the line is longer than 64 KiB"))
		}
		return o.print(checker.Check(ctx, string(line.Text)))
	})
}

// print writes one result, and counts it.
func (o *checkOptions) print(result check.Result) error {
	o.judged++
	if result.Refusal != nil {
		o.refused++
	}
	if !o.json {
		_, err := os.Stdout.Write(explain(result))
		return err
	}
	if len(result.LeftOut) > 0 {
		say("left out for %s: %s", result.Record.Host, strings.Join(result.LeftOut, "; "))
	}
	_, err := os.Stdout.Write(result.Record.JSON())
	return err
}

func explain(result check.Result) []byte {
	record := &result.Record
	input := result.Input
	if record.Host == "" || strings.ContainsAny(input, "?#") {
		input = audit.Redact(input) // This output ends up in CI logs.
	}
	head := strings.TrimSpace(fmt.Sprintf("%s %s", record.Decision, record.Reason))
	out := fmt.Appendf(nil, "%s  %s\n", head, safetext.Line(input))
	add := func(label, value string) {
		if value != "" {
			out = fmt.Appendf(out, "  %-9s %s\n", label+":", safetext.Line(value))
		}
	}
	refusal := cmp.Or(result.Refusal, &policy.Refusal{})
	add("why", refusal.Detail)
	add("rule", record.Rule)
	if record.Trust != "" {
		add("source", fmt.Sprintf("%s (%s)", record.Source, record.Trust))
	}
	if len(record.Resolved) > 0 {
		add("resolved", strings.Trim(fmt.Sprint(record.Resolved), "[]"))
	} else if result.Refusal == nil {
		add("resolved", "skipped, so its addresses were not judged")
	}
	add("left out", strings.Join(result.LeftOut, "; "))
	add("hint", refusal.Hint)
	return out
}

// testPolicy runs a policy's tests, and lists the hosts that each role can send data to.
func (o *checkOptions) testPolicy(out io.Writer, p *policy.Policy) error {
	results := p.Test()
	failed := 0
	for _, r := range results {
		if !r.Passed {
			failed++
			line := fmt.Sprintf("FAIL %s: %s: got %s, want %s", r.Position, r.URL, r.Got, r.Want)
			fmt.Fprintln(out, safetext.Line(line))
			if r.Why != "" {
				fmt.Fprintln(out, "  why:", safetext.Line(r.Why))
			}
		}
	}
	conflict := p.CheckConflicts()
	if conflict != nil {
		fmt.Fprintln(out, "FAIL", safetext.Error(conflict))
	}
	fmt.Fprintf(out, "policy %s is valid; tests: %d passed, %d failed\n", p.Hash(), len(results)-failed, failed)
	for _, line := range check.LeftOutOfTests(p) {
		fmt.Fprintln(out, line)
	}
	if o.agent == nil && serve.NeedsTrustedLoopback(p) {
		fmt.Fprintln(out, "there are secrets and no roles, so serve needs --trust-loopback")
	}
	fmt.Fprintln(out, "hosts that can receive data of the agent's choosing:")
	fmt.Fprintf(out, "  with no role: %s\n", safetext.Line(check.OpenHosts(p, "")))
	for _, role := range p.Roles() {
		fmt.Fprintf(out, "  role %s: %s\n", role, safetext.Line(check.OpenHosts(p, role)))
	}
	if failed > 0 || conflict != nil {
		return &cli.Exit{Status: cli.Failure}
	}
	return nil
}
