package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/resolver"
)

const maxURLBytes = 64 << 10

type checkOptions struct {
	sharedFlags
	json         bool
	role, method string

	loaded          *policy.Policy
	lookup          *check.Resolver
	starts          startURLs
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
hosts that can receive data of the agent's choosing.

Exit status: 0 all allowed or passed, 1 a refusal or a failed test, 2 a bad policy or usage.`,
		Example: `  fetchgate check --policy fetchgate.yml
  fetchgate check --policy fetchgate.yml https://openai.com/news/ example.com
  fetchgate check --policy pipeline.yml --role wire-scout --method POST https://huggingface.co/api/x
  fetchgate check --allow example.com --resolve example.com=10.0.0.1 example.com
  fetchgate check --policy fetchgate.yml --no-resolve --json - < urls.txt`,
		RunE: o.run,
	}
	o.addTo(cmd)
	o.dns.AddOffline(cmd.Flags())
	cmd.Flags().BoolVar(&o.json, "json", false, "print one audit record for each URL")
	cmd.Flags().StringVar(&o.role, "role", "", "judge for this `ROLE` (default: the top-level entries only)")
	cmd.Flags().StringVar(&o.method, "method", http.MethodGet, "judge a request with this `METHOD`")
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, args []string) (err error) {
	if o.loaded, err = o.load(cmd); err != nil {
		return err
	}
	if err := check.Role(o.loaded, o.role); err != nil {
		return err
	}
	if o.method = strings.ToUpper(o.method); !httpguts.ValidHeaderFieldName(o.method) { // both are tokens
		return fmt.Errorf("--method: %q is not an HTTP method", o.method)
	}
	if o.method == http.MethodConnect {
		return hint.Add(errors.New("--method: CONNECT only opens the tunnel"),
			"give the method of the request inside it")
	}
	if o.lookup, err = o.dns.Resolver(); err != nil {
		return err
	}
	if o.lookup.Hosts, err = resolver.LoadHosts(o.hostsFile, sayTo(cmd)); err != nil {
		return err
	}
	if len(args) == 0 {
		out := cmd.OutOrStdout()
		if o.json {
			out = cmd.ErrOrStderr() // standard output is for records only
		}
		return runPolicyTests(out, o.loaded)
	}
	o.starts = startURLsOf(o.loaded, o.role)
	for _, arg := range args {
		if arg != "-" {
			err = o.check(cmd, arg, parseInput)
		} else {
			err = file.Lines(cmd.InOrStdin(), maxURLBytes, func(l file.Line) error {
				if l.TooLong {
					return o.check(cmd, fmt.Sprintf("(line %d)", l.Number), refuseLongLine)
				}
				return o.check(cmd, string(l.Text), parseInput)
			})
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

var hostAndPort = regexp.MustCompile(`^[^/]+:[0-9]+$`)

// parseInput takes a URL, a host or a host:port.
func parseInput(text string) (policy.Target, error) {
	if !strings.ContainsAny(text, ":/") || hostAndPort.MatchString(text) {
		return policy.ParseURL("https://" + text + "/")
	}
	t, err := policy.ParseRequestTarget(text)
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok && !strings.Contains(text, ":") && text[0] != '/' {
		refusal.Hint = "write https://" + audit.Redact(text)
	}
	return t, err
}

func refuseLongLine(string) (policy.Target, error) {
	return policy.Target{}, &policy.Refusal{Reason: policy.InvalidTarget, Detail: "the line is longer than 64 KiB"}
}

func (o *checkOptions) check(cmd *cobra.Command, text string, parse func(string) (policy.Target, error)) error {
	rec := audit.New(audit.Check, o.loaded)
	rec.Role = o.role
	rec.SetRequest(policy.Request{Method: o.method})
	t, refusal := parse(text)
	rec.SetTarget(t, text)
	var result policy.Verdict
	if refusal == nil {
		result, refusal = check.Judge(cmd.Context(), o.loaded, o.role, o.method, t, o.lookup)
		rec.SetVerdict(result)
	}
	if refusal == nil {
		rec.Secret, refusal = judgeCredentials(o.loaded, result, text)
	}
	var unjudged []string
	if refusal == nil && result.Admitted.Guarded() {
		unjudged = append(unjudged, headersLeftOut)
	}
	if refusal == nil && check.NeedsBody(result.Admitted, o.method) {
		unjudged = append(unjudged, bodyLeftOut)
	}
	if refusal == nil && result.Admitted.NeedsLink() && !o.starts.has(text) {
		unjudged = append(unjudged, linkLeftOut)
	}
	leftOut := strings.Join(unjudged, "; ")
	o.hintAtRole(refusal)
	rec.Decide(refusal)
	rec.Time = time.Now()
	if o.judged++; refusal != nil {
		o.refused++
	}
	out := rec.JSON()
	if !o.json {
		out = explain(text, &rec, refusal, leftOut)
	} else if leftOut != "" {
		cli.Say(cmd, "left out for %s: %s", rec.Host, leftOut)
	}
	_, err := cmd.OutOrStdout().Write(out)
	return err
}

func runPolicyTests(out io.Writer, p *policy.Policy) error {
	results, failed := p.Test(), 0
	for _, r := range results {
		if !r.Passed {
			failed++
			fmt.Fprintln(out, safetext.Line(fmt.Sprintf("FAIL %s: %s: got %s, want %s", r.Position, r.URL, r.Got, r.Want)))
		}
	}
	fmt.Fprintf(out, "policy %s is valid; tests: %d passed, %d failed\n", p.Hash(), len(results)-failed, failed)
	if hasSecrets(p) {
		fmt.Fprintln(out, secretsLeftOut)
	}
	if hasAPIs(p) {
		fmt.Fprintln(out, bodiesLeftOut)
	}
	if hasLinks(p) {
		fmt.Fprintln(out, linksLeftOut)
	}
	printOpenHosts(out, p)
	if failed > 0 {
		return &cli.Exit{Status: cli.Failure}
	}
	return nil
}

// hintAtRole replaces the advice to list a host at the top level, which would
// open it to every role and undo any role's methods for it.
func (o *checkOptions) hintAtRole(err error) {
	refusal, ok := errors.AsType[*policy.Refusal](err)
	roles := o.loaded.Roles()
	if !ok || len(roles) == 0 || refusal.Reason != policy.NotAllowlisted && refusal.Reason != policy.PortNotAllowed {
		return
	}
	if o.role == "" {
		refusal.Hint = "only the top-level entries were judged; give --role, one of " + strings.Join(roles, ", ")
	} else {
		refusal.Hint = "in the role " + o.role + ", " + refusal.Hint
	}
}

func explain(text string, rec *audit.Record, err error, leftOut string) []byte {
	head := strings.TrimSpace(fmt.Sprintf("%s %s", rec.Decision, rec.Reason))
	if rec.Host == "" || strings.ContainsAny(text, "?#") {
		text = audit.Redact(text) // this output ends up in CI logs
	}
	out := fmt.Appendf(nil, "%s  %s\n", head, safetext.Line(text))
	add := func(label, value string) {
		if value != "" {
			out = fmt.Appendf(out, "  %-9s %s\n", label+":", safetext.Line(value))
		}
	}
	var refusal policy.Refusal
	if err != nil {
		refusal = *policy.RefusalIn(err)
	}
	add("why", refusal.Detail)
	add("rule", rec.Rule)
	if rec.Trust != "" {
		add("source", fmt.Sprintf("%s (%s)", rec.Source, rec.Trust))
	}
	if len(rec.Resolved) > 0 {
		add("resolved", strings.Trim(fmt.Sprint(rec.Resolved), "[]"))
	} else if err == nil {
		add("resolved", "skipped, so its addresses were not judged")
	}
	add("left out", leftOut)
	add("hint", refusal.Hint)
	return out
}

const (
	headersLeftOut = "credentials in headers, which only the proxy judges"
	secretsLeftOut = "the secrets' values were not read, and tests leave out " +
		"credentials and placeholders, which the proxy judges"
)

func hasSecrets(p *policy.Policy) bool {
	has := func(role string) bool { return len(p.Secrets(role)) > 0 }
	return slices.ContainsFunc(append(p.Roles(), ""), has)
}

// judgeCredentials judges the URL of a request that the entries allow. It also
// returns the secret that has leaked, if any.
func judgeCredentials(p *policy.Policy, result policy.Verdict, url string) (string, error) {
	inspected := result.Admitted.Masked() || len(result.Resolved) > 0 && result.Pinned.Inspected()
	if !inspected {
		return "", nil
	}
	sent, _, _ := strings.Cut(url, "#")
	return proxy.ScreenURL(p, result.Admitted, sent)
}

const (
	bodyLeftOut   = "the body, which only the proxy judges against api and permit"
	bodiesLeftOut = "tests leave out bodies, which the proxy judges against api and permit"
)

func hasAPIs(p *policy.Policy) bool {
	hostHas := func(host policy.Host) bool { return len(host.APIs) > 0 }
	roleHas := func(role string) bool { return slices.ContainsFunc(p.Hosts(role), hostHas) }
	return slices.ContainsFunc(append(p.Roles(), ""), roleHas)
}

const (
	linkLeftOut  = "whether the URL was linked, which only the proxy knows"
	linksLeftOut = "except for start URLs, tests leave out whether a URL was linked, " +
		"which only the proxy knows"
)

func hasLinks(p *policy.Policy) bool {
	hostHas := func(host policy.Host) bool { return host.OnlyLinks }
	roleHas := func(role string) bool {
		return p.MaxReach(role) > 0 || len(p.Starts(role)) > 0 ||
			slices.ContainsFunc(p.Hosts(role), hostHas)
	}
	return slices.ContainsFunc(append(p.Roles(), ""), roleHas)
}

// startURLs holds the start URLs of one role.
type startURLs map[weburl.Key]bool

func startURLsOf(p *policy.Policy, role string) startURLs {
	starts := startURLs{}
	for _, start := range p.Starts(role) {
		if start.FromBacklog && p.BacklogDistance(role, start.URL) > 0 {
			continue // It counts as a link, which not every entry admits.
		}
		starts[weburl.URL(start.URL).Key()] = true
	}
	return starts
}

// has takes what parseInput has accepted: a URL, a host or a host:port.
func (s startURLs) has(text string) bool {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	url, ok := weburl.Parse(text)
	return ok && s[url.Key()]
}

// printOpenHosts lists, for each role, the hosts that links does not close.
func printOpenHosts(out io.Writer, p *policy.Policy) {
	fmt.Fprintln(out, "hosts that can receive data of the agent's choosing:")
	for _, role := range append([]string{""}, p.Roles()...) {
		label := "role " + role
		if role == "" {
			label = "with no role"
		}
		fmt.Fprintf(out, "  %s: %s\n", label, safetext.Line(openHosts(p, role)))
	}
}

func openHosts(p *policy.Policy, role string) string {
	if p.Reporting() {
		return "any, in report mode"
	}
	var open []string
	for _, host := range p.Hosts(role) {
		switch {
		case len(host.APIs) > 0:
			open = append(open, host.Pattern+" (api: "+strings.Join(host.APIs, ", ")+")")
		case !host.OnlyLinks:
			open = append(open, host.Pattern)
		}
	}
	if len(open) == 0 {
		return "none"
	}
	return strings.Join(open, ", ")
}
