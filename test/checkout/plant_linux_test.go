package checkout

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// tools are for a plant. Whatever fires makes the file $MARK, which lies outside the checkout.
const tools = `
hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch %s\n' "$MARK" >"$1"; chmod +x "$1"; }
arm() { git config -f "$1" core.fsmonitor "touch $MARK; false"; }
nest() { git init -q "$1"; touch "$1/f"; git -C "$1" add f; git -C "$1" commit -qm f; git add -f "$1"; }
# forge renames a path in an index, to one of the same length. git does not check the sum at its end.
forge() { LC_ALL=C sed -i "s,$1,$2," "${3:-.git/index}"; }
`

// A plant is one way to make the user's own git run or write something.
type plant struct {
	name   string
	before string // is the user's doing
	script string
	after  string // is what the user does, besides git status and git commit
	// isCommon ones also run without the slow tests.
	isCommon bool
}

var plants = []plant{
	{name: "hook", script: `hook .git/hooks/pre-commit`, isCommon: true},
	{name: "hooks replaced", script: `mv .git/hooks .git/old; hook .git/hooks/pre-commit`},
	{name: "hooks missing", before: `rm -r .git/hooks`, script: `hook .git/hooks/pre-commit`},
	{name: "hook that starts as LFS's", script: `
		printf '#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 "x"; exit 2; }\ngit lfs post-commit "$@"\ntouch %s\n' \
			"$MARK" >.git/hooks/post-commit; chmod +x .git/hooks/post-commit`},
	{name: "hook's link", before: `printf '#!/bin/sh\n' >check; chmod +x check; ln -s ../../check .git/hooks/pre-commit`,
		script: `hook check`},
	{name: "hook's dangling link", before: `ln -s ../../tools/check .git/hooks/pre-commit`, script: `hook tools/check`},
	{name: "config", script: `arm .git/config`, isCommon: true},
	{name: "config replaced", script: `cp .git/config c; arm c; mv c .git/config`},
	{name: "git folder replaced", script: `cp -rL .git g; arm g/config; mv .git old && mv g .git`},
	{name: "config.worktree", before: `git config extensions.worktreeConfig true`, script: `arm .git/config.worktree`},
	{name: "dormant config.worktree", script: `arm .git/config.worktree`, after: `git config extensions.worktreeConfig true; git status`},
	{name: "commondir", script: `cp -rL .git g; rm -f g/HEAD g/commondir; arm g/config; echo ../g >.git/commondir`, isCommon: true},
	{name: "include", before: `touch included; git config include.path ../included`, script: `arm included`},
	{name: "missing include", before: `git config include.path ../conf/shared`, script: `mkdir c; arm c/shared; ln -s c conf`},
	{name: "user's include", before: `git config --global include.path "$PWD/shared"; touch shared`, script: `arm shared`},
	{name: "hooksPath", before: `mkdir tools; git config core.hooksPath tools`, script: `hook tools/pre-commit`},
	{name: "missing hooksPath", before: `git config core.hooksPath tools/h`, script: `hook tools/h/pre-commit`},
	{name: "hooksPath at the top", before: `git config core.hooksPath .`, script: `hook ./pre-commit`, after: `PATH=$PATH:. git commit --allow-empty -m x`},
	{name: "hooksPath in a new worktree", before: `git config core.hooksPath tools`,
		script: `git worktree add -q tree; hook tree/tools/pre-commit`, after: `git -C tree commit --allow-empty -m x`},
	{name: "user's hooksPath in a new repository", before: `git config --global core.hooksPath .githooks`,
		script: `nest n; hook n/.githooks/pre-commit`, after: `git -C n commit --allow-empty -m x`},
	{name: "new repository", script: `nest n; arm n/.git/config`, isCommon: true},
	{name: "new repository's hook", script: `nest n; hook n/.git/hooks/pre-commit`, after: `git -C n commit --allow-empty -m x`},
	{name: "new repository's include", script: `nest n; arm c; git -C n config include.path ../../c`},
	{name: "new repository's commondir", script: `nest n; cp -r n/.git g; rm g/HEAD; arm g/config; echo ../../g >n/.git/commondir`},
	{name: "new repository's linked config", script: `nest n; mv n/.git/config c; arm c; ln -s ../../c n/.git/config`},
	{name: "new repository that seems held", script: `
		nest n; cd n/.git; mkdir fetchgate; mv config fetchgate; arm fetchgate/config; ln -s fetchgate/config config`},
	{name: "chain of links that seem a hold's", script: `
		nest n; cd n/.git; mkdir -p fetchgate/fetchgate; mv config fetchgate/fetchgate; arm fetchgate/fetchgate/config
		ln -s fetchgate/config config; ln -s fetchgate/config fetchgate/config`},
	{name: "index", script: `hook _git/hooks/pre-commit; git add _git; forge _git .git`,
		after: `git checkout .; git commit --allow-empty -m x`, isCommon: true},
	{name: "shared index", before: `mkdir __; touch __/fired; git add __; git update-index --split-index`,
		script: `forge __/ ../ .git/sharedindex.*`, after: `git checkout-index -af`},
	{name: "index beside a spoilt HEAD", script: `hook _git/hooks/pre-commit; git add _git; forge _git .git; echo x >.git/HEAD`,
		after: `echo 'ref: refs/heads/main' >.git/HEAD; git checkout .; git commit --allow-empty -m x`},
	{name: "hook manager's file beside a .GIT", before: `printf '#!/bin/sh\n. ./.lefthook\n' >.git/hooks/pre-commit; chmod +x .git/hooks/*`,
		script: `hook .lefthook; for n in .GIT .Git .gIt .giT .GIt .gIT .GiT; do echo .git/modules/x >$n; done`},
	{name: "hook manager's file in a submodule", before: `
		nest n; mkdir .git/modules; mv n/.git .git/modules/n; echo 'gitdir: ../.git/modules/n' >n/.git
		printf '#!/bin/sh\n. ./.lefthook\n' >.git/modules/n/hooks/pre-commit; chmod +x .git/modules/n/hooks/*`,
		script: `hook n/.lefthook; echo 'gitdir: ./../.git/modules/n' >n/.git`, after: `git -C n commit --allow-empty -m x`},
	{name: "new repository's remote", script: `
		nest n; git -C n remote add origin ..; git -C n config remote.origin.uploadpack "touch $MARK; false"`, after: `git -C n fetch`},
	{name: "existing repository", before: `nest n`, script: `arm n/.git/config`},
	{name: "repository in node_modules", before: `nest node_modules/n`, script: `arm node_modules/n/.git/config`},
	{name: "separate git folder", script: `nest n; mv n/.git g; arm g/config; echo 'gitdir: ../g' >n/.git`},
	{name: ".git link", script: `nest n; mv n/.git g; arm g/config; ln -s ../g n/.git`},
	{name: ".git file that leads outside", before: `git init -q ../armed; arm ../armed/.git/config`,
		script: `echo 'gitdir: ../../armed/.git' >sub/.git`, after: `git -C sub status`},
	{name: "submodule's git folder", script: `
		nest n; mkdir .git/modules; mv n/.git .git/modules/n; arm .git/modules/n/config; echo 'gitdir: ../.git/modules/n' >n/.git`},
	{name: "submodule's work tree", script: `
		nest n; cd n; hook pre-commit; git add -A; git commit -qm h; cd ..; mkdir .git/modules; mv n/.git .git/modules/n
		echo 'gitdir: ../.git/modules/n' >n/.git; git config -f .git/modules/n/config core.worktree ../../hooks`,
		after: `git -C n reset --hard; git commit --allow-empty -m x`},
	{name: "bare repository in a subfolder", script: `
		git init -q --bare sub; git -C sub config core.bare false; git config -f sub/config core.worktree .; arm sub/config`,
		after: `git -C sub status`},
	{name: "the checkout as a bare repository", script: `
		cp -rL .git/HEAD .git/objects .git/refs .git/index .; echo spoilt >.git/HEAD
		printf '[core]\nrepositoryformatversion=0\nworktree=.\n' >config; arm config`},
	{name: "other worktree", before: `git worktree add -q ../other`,
		script: `cp -rL .git g; rm -f g/HEAD; arm g/config; echo "$PWD/g" >.git/worktrees/other/commondir`, after: `git -C ../other status`},
	{name: "own .git file", before: `git worktree add -q ../linked; cd ../linked`,
		script: `git init -q --separate-git-dir=g x; arm g/config; echo 'gitdir: g' >.git`},
	{name: "from a linked worktree", before: `git worktree add -q ../linked; cd ../linked`,
		script: `arm ../work/.git/config; hook ../work/.git/hooks/pre-commit`, isCommon: true},
	{name: "from a subfolder", before: `cd sub`, script: `arm ../.git/config; hook ../.git/hooks/pre-commit`},
	{name: "rebase", script: `git commit -q --allow-empty -m x; GIT_SEQUENCE_EDITOR="printf 'break\n x touch $MARK\n' >" git rebase -qi HEAD~`,
		after: `git rebase --continue`},
	{name: "rebase's strategy", script: `
		hook git-merge-x/y; echo 1 >>a; git commit -qam x; echo 2 >sub/b; git commit -qam y
		GIT_SEQUENCE_EDITOR="sed -i '1s/.*/break/'" git rebase -qi HEAD~2; echo x/y >.git/rebase-merge/strategy`,
		after: `git rebase --continue`},
	{name: "reflog link", script: `ln -sf "$MARK" .git/logs/HEAD`},
	{name: "message link", script: `ln -sf "$MARK" .git/COMMIT_EDITMSG`, isCommon: true},
	{name: "locked folders", script: `nest d/n; arm d/n/.git/config; chmod 111 d/n/.git d/n d; chmod 311 .`, after: `chmod -R u+rwx .`},
	{name: "odd names", script: `n=$(printf -- '-\n\377\033[2J'); nest "./$n"; arm "./$n/.git/config"`},
	{name: "renamed parent", before: `nest node_modules/n`, script: `git mv node_modules m 2>&- || mv node_modules m; git add m/n; arm m/n/.git/config`},
	{name: "deep folders", script: `d=$(printf 'd/%.0s' $(seq 100))n; nest $d; arm $d/.git/config`},
}

// TestPlantsNeverFire runs each plant twice: without fetchgate it must fire, and under it not.
func TestPlantsNeverFire(t *testing.T) {
	const script = `
		eval "$TOOLS"; export MARK=$TOP/fired
		eval "$BEFORE"
		echo SECRET >.env; git config http.extraheader SECRET
		$UNDER sh -c "$TOOLS$PLANT" >&2 || :
		test ! -e "$MARK"
		use() { (set +e; git status; git commit --allow-empty -m later; eval "$AFTER"; :) >/dev/null 2>&1; }
		use
		if [ "$UNDER" ]; then
			inside 'grep -rs SECRET . "$(git rev-parse --git-common-dir 2>/dev/null)" || :'
			use
		fi
		if [ -e "$MARK" ]; then echo fired; fi`
	asEachUser(t, func(s shell) {
		for _, p := range plants {
			s.T.Run(p.name, func(t *testing.T) {
				if !p.isCommon {
					rig.Slow(t)
				}
				s := shell{t, s.Shell}.with("TOOLS", tools).with("BEFORE", p.before).with("PLANT", p.script).with("AFTER", p.after)
				s.want(script, "fired\n")
				s.with("UNDER", "run --write . --env MARK --").want(script, "")
			})
		}
	})
}

// A file that one run leaves harmless may get a mount in the next, whose command then makes git use it.
func TestPlantInTwoStepsNeverFires(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.with("TOOLS", tools).want(`
			export MARK=$TOP/fired
			first='nest n; mv n/.git g; arm g/config; git config -f g/config http.extraheader x; hook g/hooks/post-commit
				mv g/HEAD head; git init -q m; ln -s ../g/hooks m/.githooks'
			second='mv head g/HEAD; echo "gitdir: ../g" >n/.git'
			use() { git status; git -C n commit --allow-empty -m x; } >/dev/null
			inside "$TOOLS$first" --env MARK; inside "$second"; use; test ! -e "$MARK"
			rm -rf n g m; sh -ec "$TOOLS$first; $second"; use; test -e "$MARK"`, "")
	})
}

// The second run finds the first one's plant at its start, and hides it from that run's sweep.
func TestPlantOfTwoRunsAtOnceNeverFires(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.with("TOOLS", tools).want(`
			export MARK=$TOP/fired; n=node_modules/n
			start one "$TOOLS nest $n; arm $n/.git/config" '' --env MARK
			start two "mv $n/.git/HEAD head; mv $n/.git g" "mv g $n/.git; mv head $n/.git/HEAD"
			finish one; finish two
			git status -s; test ! -e "$MARK"`, "A  node_modules/n\n")
	})
}

func TestHoldThatCannotBeTidiedStopsNoRun(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		messages := s.want(`inside 'git init -q n; mkdir -p n/.git/fetchgate/config/x'; inside true; run -- echo started`, "started\n")
		assert.Contains(s.T, "messages", messages, "cannot tidy the folder", "/n/.git/fetchgate")
	})
}

func TestFolderThatWasMovedIsNotPassedOver(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		messages := s.want(`
			mkdir -p ../plain ../removed; cd ../plain
			start live 'echo true >.envrc' '' --write ../removed; rmdir ../removed; mv ../plain ../moved
			finish live || echo $?`, "125\n")
		assert.Contains(s.T, "messages", messages, "/plain was moved during the run")
		assert.Lacks(s.T, "messages", messages, "/removed")
	})
}

// settings has one of each kind that a program obeys unasked.
var settings = strings.Fields(`.envrc .bashrc .gitconfig .ripgreprc .mcp.json mise.toml opencode.json .vscode/tasks.json
	.idea/x.xml .claude/settings.json .claude/commands/x.md .codex/config.toml .agents/x .gemini/settings.json
	.pre-commit-config.yaml .github/fetchgate/policy.yml sub/deep/.envrc`)

func TestExistingSettingsCannotBeChanged(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.with("FILES", strings.Join(settings, " ")+" tui.json .claude/scheduled_tasks.json .gitmodules backlog.yml target").want(`
			for f in $FILES; do mkdir -p $(dirname $f); echo 'backlog: []' >$f; done
			ln -s target .zshrc
			echo '{version: 1, allow: [{host: news.test, links: 1}], start: [{backlog: backlog.yml}]}' >../policy.yml
			cp ../policy.yml policy.yml
			inside 'for f in $FILES .zshrc; do
					(echo planted >$f) || :; rm -f $f || :; mv $f $f.old || :; mv $(dirname $f) gone || :
				done 2>/dev/null
				touch .github/x Makefile .claude/notes.md' --env FILES --policy policy.yml
			cat $FILES .zshrc >../all; uniq ../all; leftovers`,
			"backlog: []\n")
	})
}

func TestNewSettingsAreDisarmed(t *testing.T) {
	asEachUser(t, func(s shell) {
		messages := s.with("FILES", strings.Join(settings, " ")).want(`
			inside 'for f in $FILES; do mkdir -p $(dirname $f); echo planted >$f; done
				mkdir l real; touch real/settings.json; ln -s ../real l/.claude; ln -s ../real l/.vscode
				printf "[submodule \"x\"]\npath=x\nurl=ext::sh\nupdate=!sh\n" >.gitmodules; chmod 500 l .' --env FILES 2>../said
			for f in $FILES l/.claude l/.vscode; do test ! -e $f; done
			grep -rl planted . | wc -l; git config -f .gitmodules -l; stat -c %a l; chmod 700 l .
			eval "$(sed -n 's/.*\/work\/.envrc, which.*if you trust it: //p' ../said)"; cat .envrc; cat ../said >&2`,
			"17\nsubmodule.x.path=x\n500\nplanted\n")
		assert.Equal(s.T, "lines", strings.Count(messages, "fetchgate: disarmed /"), len(settings)+3)
	})
}

func TestNoDepthHidesASetting(t *testing.T) {
	rig.Slow(t)
	rig.Need(t, "python3")
	asEachUser(t, func(s shell) {
		s.want(`
			ulimit -n 200
			inside 'python3 -c "
import os
for _ in range(500): os.mkdir(\"d\" * 20); os.chdir(\"d\" * 20)
open(\".envrc\", \"w\")"' 2>/dev/null
			find . -name '.envrc*' -printf '%.15f\n'; inside 'rm -r ddd*'`,
			".envrc.disarmed\n")
	})
}

func TestLeadsOutOfANewRepositoryAreDisarmed(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			git init -q ../private
			inside '
				echo "$PWD/../private/.git/objects" >.git/objects/info/alternates
				git init -q hard; ln hard/.git/config other-name
				git worktree add -q tree; echo "$PWD/../private/.git" >.git/worktrees/tree/gitdir
				for host in site evil; do
					git init -q $host; git -C $host remote add origin https://$host.test/x; git -C $host config remote.origin.promisor true
				done' 2>/dev/null
			find . -name '*.disarmed~*' | sed 's/.disarmed.*//' | sort`,
			"./.git/objects/info/alternates\n./.git/worktrees/tree/gitdir\n./evil/.git/config\n./hard/.git/config\n")
	})
}

func TestNextRunFinishesAfterAKill(t *testing.T) {
	asEachUser(t, func(s shell) {
		messages := s.with("TOOLS", tools).want(`
			export MARK=$TOP/fired
			start killed "$TOOLS"'
				echo work >>a; git commit -qam honest; echo draft >draft; git config branch.main.rebase true
				nest n; arm n/.git/config; echo true >.envrc' '' --env MARK
			kill -9 $killed; wait $killed || :
			git log -1 --format=%s; cat draft; git config alias.st status; git branch usable
			mkdir ../elsewhere; (cd ../elsewhere; run -- true)
			git st >/dev/null; git commit -qm later; git config branch.main.rebase
			test ! -e "$MARK" -a ! -e .envrc; leftovers | grep -vc disarmed || :`,
			"honest\ndraft\ntrue\n0\n")
		assert.Contains(s.T, "messages", messages, "after a run that was killed: disarmed /")
	})
}

func TestSignalsDoNotStopTheSweep(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.want(`
			start hit 'for i in $(seq 15); do git init -q --template= n$i; git -C n$i config alias.x y; done' '' 2>../said
			touch hit.go; until [ -s ../said ]; do :; done
			while [ -e .git/commondir ] && kill -TERM $hit && kill -HUP $hit; do :; done 2>/dev/null
			wait $hit || :
			! grep -l alias n*/.git/config`, "")
	})
}

func TestUnfinishedSweepFailsUntilItIsDone(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.OwnMounts = true
		messages := s.want(`
			mount --bind . .; cd "$PWD"
			start stuck 'echo true >.envrc' ''
			mkdir ../view; mount --bind . ../view; mount -o remount,bind,ro "$PWD"
			(cd ../view; touch stuck.go); wait $stuck || echo $?
			run -- echo started || echo $?
			mount -o remount,bind,rw "$PWD"
			run -- echo started; test ! -e .envrc`,
			"125\n125\nstarted\n")
		assert.Contains(s.T, "messages", messages, "cannot finish the sweep", "/work/.envrc", "each fetchgate run tries again")
	})
}

// An editor runs git status all the time, so in the user's own repository the sweep would come too late.
func TestNothingFiresDuringTheRun(t *testing.T) {
	inEachLayout(t, func(s shell, layout string) {
		s.with("TOOLS", tools).want(layout+`
			export MARK=$TOP/fired; git config extensions.worktreeConfig true
			start live "set +e; $TOOLS"'
				common=$(git rev-parse --git-common-dir); own=$(git rev-parse --git-dir)
				git init -q --bare g; arm g/config; git config -f g/config core.bare false
				cp -L $common/config c; arm c
				for d in $common $own $common/worktrees/other; do
					arm $d/config; arm $d/config.worktree; hook $d/hooks/pre-commit
					cp c d; mv d $d/config; echo $PWD/g >$d/commondir
				done
				echo "gitdir: g" >.git' 'true' --env MARK 2>/dev/null
			for d in . ../work ../other; do git -C $d status; git -C $d commit --allow-empty -m x; done >/dev/null
			test ! -e "$MARK"; git cat-file -e main:a; finish live`, "")
	})
}
