// Command build-backlog appends an agent's story proposals to a backlog, and
// admits only those whose URL the proxy would allow.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/backlog"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

type options struct {
	backlog.Build
	strict bool
	dns    cli.DNSFlags
}

func main() {
	o := &options{Build: backlog.Build{MaxAdd: 3, Say: cli.Printer("build-backlog")}}
	cmd := &cobra.Command{
		Use:   "build-backlog",
		Short: "Append story proposals whose URL the proxy would allow",
		Long: `Append an agent's story proposals to a backlog. A proposal's source_url must be https, on an
enabled source, and resolve only to public addresses. Titles and briefs are not judged: have a
person review the result. Without --apply, nothing is changed.

Exit status: 0 done, 1 a failure or, with --strict, a rejected line, 2 bad usage, sources or policy.`,
		Example: `  build-backlog
  build-backlog --apply --max-add 3 --summary pr-body.md
  build-backlog --apply --seen audit.jsonl --off-site`,
		Args:              cobra.NoArgs,
		RunE:              o.run,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Apply, "apply", false, "write the backlog; without it, this is a dry run")
	flags.Var(cli.Count(&o.MaxAdd, 0), "max-add", "add at most `N` entries")
	flags.StringVar(&o.Root, "root", ".", "the site's `DIR`, under which the next four have their defaults")
	flags.Var(cli.File(&o.Ideas), "ideas", "proposals `FILE` (default _data/wire/ideas.jsonl)")
	flags.Var(cli.File(&o.Backlog), "backlog", "backlog `FILE` (default _data/backlog.yml)")
	flags.Var(cli.File(&o.Sources), "sources", "sources `FILE` (default _data/wire/sources.yml)")
	flags.Var(cli.File(&o.Posts), "posts", "`DIR` of published posts (default pages/_posts/wire)")
	flags.Var(cli.File(&o.Policy), "policy", "a policy `FILE` that must allow each URL too")
	flags.StringVar(&o.Role, "role", "", "the `ROLE` in --policy that will fetch the URLs")
	flags.StringArrayVar(&o.Seen, "seen", nil,
		"admit only links that the scout's audit `LOG` shows; repeatable")
	flags.BoolVar(&o.OffSite, "off-site", false,
		"with --seen, also admit links to hosts that are no source, as P3")
	flags.Var(cli.File(&o.AuditLog), "audit-log", "append a record for each proposal to `FILE`")
	flags.Var(cli.File(&o.Summary), "summary", "write Markdown for a pull request's body to `FILE`")
	flags.BoolVar(&o.strict, "strict", false, "exit 1 if a line is rejected")
	cli.AddWithEnv(cmd, o.dns.AddServers)
	o.dns.AddOffline(flags)
	os.Exit(cli.Execute(cmd))
}

func (o *options) run(cmd *cobra.Command, _ []string) error {
	if err := o.Prepare(); err != nil {
		return err
	}
	names, err := o.dns.Resolver()
	if err != nil {
		return err
	}
	plan, err := o.Run(cmd.Context(), names)
	if plan != nil && len(plan.Proposals) == 0 {
		fmt.Printf("[wire-backlog] no proposals in %s; nothing to do\n", safetext.Line(o.Ideas))
		return err
	}
	if err != nil {
		return err
	}

	if _, err := fmt.Print(plan.Report(o.Apply)); err != nil {
		return cli.Fail(err)
	}
	for _, p := range plan.Proposals {
		if p.Outcome != backlog.Added {
			o.Say("%s:%d: %s", o.Ideas, p.Line, p.Fate())
		}
	}
	if o.strict && len(plan.With(backlog.Rejected)) > 0 {
		return &cli.Exit{Status: cli.Failure}
	}
	return nil
}
