package mounts

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// rules name the files of other programs that are protected, at any depth of a writable folder.
// git's own folder is in git_folders.go. One that does not exist yet is left to the sweep.
var rules = sweep.Rules{
	Settings: slices.Concat(
		hookSettings,
		[]string{".gitconfig"}, // .gitmodules is one too, but a new one is judged by what it holds.
		// shells, and what they run on cd
		strings.Fields(`.profile .bashrc .bash_profile .bash_login .bash_logout .zshenv .zprofile .zshrc .zlogin .zlogout
			.ripgreprc .envrc .envrc.local .direnv .autoenv .autoenv.zsh .rvmrc .rtx.toml
			mise.toml mise.local.toml .mise.toml .mise.local.toml mise/config.toml .mise/config.toml
			.config/mise.toml .config/mise`),
		// editors
		strings.Fields(`.vscode .idea .zed .helix .exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el`),
		// agents
		strings.Fields(`.mcp.json .agents .codex .gemini .opencode opencode.json opencode.jsonc tui.json tui.jsonc
			.claude/settings.json .claude/settings.local.json .claude/agents .claude/commands .claude/hooks
			.claude/plugins .claude/skills .claude/workflows .claude/scheduled_tasks.json
			.cursor/cli.json .cursor/hooks .cursor/hooks.json .cursor/mcp.json`),
		// The docs keep a workflow's policy here, and a later run would obey it.
		[]string{".github/fetchgate"},
	),
	HookSettings: hookSettings,
	Packages:     strings.Fields(`node_modules bower_components site-packages dist-packages pkg/mod registry/src`),
	Caches: strings.Fields(`vendor .venv venv .tox _deps pods .build .terraform .cache .npm .pnpm-store .yarn
		.gradle .m2 git/checkouts git/db`),
}

// hookSettings tell a hook manager what to run.
var hookSettings = strings.Fields(`.githooks .husky .pre-commit-config.yaml .pre-commit-config.yml .overcommit.yml
	lefthook.yml lefthook.yaml lefthook.toml lefthook.json .lefthook.yml .lefthook.yaml .lefthook.toml .lefthook.json
	lefthook-local.yml lefthook-local.yaml .lefthook-local.yml .lefthook-local.yaml .config/lefthook.yml
	.lefthook .lefthook-local`)

// protectedFiles lists the files that the command can never change or replace.
func (s Spec) protectedFiles() []string {
	return distinctPaths(slices.Concat(s.Policy.RuleFiles(), []string{s.AuditLog, s.HostsFile}))
}

// protect keeps the command from changing or replacing the protected files, and
// from getting round any mount that lies in a writable folder.
func (p *planner) protect() error {
	for _, path := range p.spec.protectedFiles() {
		if err := p.protectFile(path); err != nil {
			return err
		}
	}
	for _, kept := range slices.Concat(p.reads, p.scratches, p.private) {
		if p.mounts[kept.Real].Kind != Writable {
			p.pin(kept)
		}
	}
	return nil
}

func (p *planner) protectFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("cannot protect %s: %w", path, file.WithoutPath(err))
	}
	r, err := follow(path)
	if err != nil {
		return err
	}
	refuse := func(cause, advice string) error {
		return hint.Add(fmt.Errorf("the command could change %s: %s", path, cause), advice)
	}
	if p.mounts[r.Real].Kind == Writable {
		return refuse("it is a --write path", "remove that flag")
	}
	// A terminal or /dev/null keeps nothing that could be changed.
	isDevice := info.Mode()&fs.ModeCharDevice != 0
	if !isDevice && isInherited(info, true) {
		return refuse("it would inherit a descriptor that writes to it",
			"name a file that is not the command's output, nor open in the shell")
	}
	if isNamedPipe(r.Real) && !p.hides(r.Real) {
		return refuse("it is a named pipe, which a read-only mount leaves writable",
			"name an ordinary file, or a pipe in a folder that the command does not see")
	}
	if len(p.writes) > 0 && hasOtherNames(info) {
		return refuse("it has another hard link", "replace the file with a copy of itself")
	}
	for _, link := range r.Links {
		if p.isReplaceable(link.Path) {
			return refuse(link.Path+" is a symbolic link in a writable folder", "name the file as "+r.Real)
		}
	}
	if alias, found := p.writableAlias(r); found {
		return refuse("another mount shows it, or its folder, as the writable "+alias,
			"move it out of that folder")
	}

	if p.mountOver(r.Real).Kind == Writable {
		p.mounts[r.Real] = Mount{Path: r.Real, Kind: ReadOnly}
	}
	p.pin(r)
	return nil
}
