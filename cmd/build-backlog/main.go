// Command build-backlog appends an agent's story proposals to a backlog, and
// admits only those whose URL the proxy would allow.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

type options struct {
	apply, strict                  bool
	maxAdd                         int
	root, role                     string
	ideas, backlog, sources, posts string
	policy, auditLog, summary      string
	seen                           []string
	offSite                        bool
	dns                            cli.DNSFlags
}

func main() {
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	o := &options{maxAdd: 3}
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
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.offSite && len(o.seen) == 0 {
				return hint.Add(errors.New("--off-site needs --seen"),
					"give --seen the --audit-log of the scout's run")
			}
			if err := o.locate(); err != nil {
				return err
			}
			return o.build(cmd)
		},
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.apply, "apply", false, "write the backlog; without it, this is a dry run")
	flags.Var(cli.Count(&o.maxAdd, 0), "max-add", "add at most `N` entries")
	flags.StringVar(&o.root, "root", ".", "the site's `DIR`, under which the next four have their defaults")
	flags.Var(cli.File(&o.ideas), "ideas", "proposals `FILE` (default _data/wire/ideas.jsonl)")
	flags.Var(cli.File(&o.backlog), "backlog", "backlog `FILE` (default _data/backlog.yml)")
	flags.Var(cli.File(&o.sources), "sources", "sources `FILE` (default _data/wire/sources.yml)")
	flags.Var(cli.File(&o.posts), "posts", "`DIR` of published posts (default pages/_posts/wire)")
	flags.Var(cli.File(&o.policy), "policy", "a policy `FILE` that must allow each URL too")
	flags.StringVar(&o.role, "role", "", "the `ROLE` in --policy that will fetch the URLs")
	flags.StringArrayVar(&o.seen, "seen", nil,
		"admit only links that the scout's audit `LOG` shows; repeatable")
	flags.BoolVar(&o.offSite, "off-site", false,
		"with --seen, also admit links to hosts that are no source, as P3")
	flags.Var(cli.File(&o.auditLog), "audit-log", "append a record for each proposal to `FILE`")
	flags.Var(cli.File(&o.summary), "summary", "write Markdown for a pull request's body to `FILE`")
	flags.BoolVar(&o.strict, "strict", false, "exit 1 if a line is rejected")
	cli.AddWithEnv(cmd, o.dns.AddServers)
	o.dns.AddOffline(flags)
	return cli.Execute(ctx, cmd, args, stdin, stdout, stderr)
}

// locate fills in the default paths, and catches the typos that would look like
// a day without news or would overwrite an input.
func (o *options) locate() error {
	for flag, dir := range map[string]string{"--root": o.root, "--posts": o.posts} {
		if info, err := os.Stat(dir); (dir != "" || flag == "--root") && (err != nil || !info.IsDir()) {
			return fmt.Errorf("%s: %q is not a folder", flag, dir)
		}
	}
	for path, under := range map[*string]string{
		&o.ideas: "_data/wire/ideas.jsonl", &o.backlog: "_data/backlog.yml",
		&o.sources: "_data/wire/sources.yml", &o.posts: "pages/_posts/wire",
	} {
		if *path == "" {
			*path = filepath.Join(o.root, under)
		}
	}
	if slices.Contains(o.seen, "") {
		return errors.New("--seen: the file name is empty")
	}
	// --audit-log only appends, so it may name a log that is read.
	for _, log := range o.seen {
		if sameFile(o.summary, log) {
			return fmt.Errorf("%s is given to --seen, and --summary would overwrite it", log)
		}
	}
	paths := []string{o.summary, o.auditLog, o.ideas, o.backlog, o.sources, o.policy}
	for i, output := range paths[:2] {
		for _, other := range paths[i+1:] {
			if sameFile(output, other) {
				return fmt.Errorf("%s is given for two purposes, and writing one would spoil the other", output)
			}
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return a != "" && a == b
	}
	return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}
