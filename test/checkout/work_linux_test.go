package checkout

import (
	"fmt"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// layouts lead from the checkout to each kind of work tree. Each has another beside it.
var layouts = map[string]string{
	"checkout":        "git worktree add -q ../other\n",
	"linked worktree": "git worktree add -q ../other; git worktree add -q ../linked; cd ../linked\n",
}

func inEachLayout(t *testing.T, test func(s shell, layout string)) {
	asEachUser(t, func(s shell) {
		for name, layout := range layouts {
			s.T.Run(name, func(t *testing.T) { test(shell{t, s.Shell}, layout) })
		}
	})
}

func TestEverydayGit(t *testing.T) {
	inEachLayout(t, func(s shell, layout string) {
		s.wantQuiet(layout+`
			mkdir .vscode; echo {} >.vscode/tasks.json; git add -A; git commit -qm tasks
			echo KEY=secret >.env; echo true >.envrc
			inside '
				git status -s
				echo more >>a; git commit -qam second
				git checkout -qb topic HEAD~; git mv sub/b c; mkdir -p sub; git mv c sub/c; git commit -qm moved
				git rebase -q @{-1}
				echo new >new; git stash -qu; git clean -qfd; git stash pop -q >/dev/null
				git add -A; git commit -qm new
				git gc -q
				git clone -q . copy; git worktree add -q tree' --audit-log log.jsonl
			git log --format='%an %s'
			git ls-files
			git -C copy status -s; git -C tree status -s; git -C ../other status -s
			git fsck --no-dangling; cat .env`,
			"Ada new\nAda moved\nAda second\nAda tasks\nAda first\n.vscode/tasks.json\na\nnew\nsub/c\nKEY=secret\n")
	})
}

func TestGitFromASubfolder(t *testing.T) {
	inEachLayout(t, func(s shell, layout string) {
		s.wantQuiet(layout+`
			cd sub
			inside 'echo more >>b; git status -s; git commit -qam second; git branch topic; ! touch ../a 2>/dev/null'
			git show --format=%s --name-status topic`,
			" M b\nsecond\n\nM\tsub/b\n")
	})
}

func TestOnlyWorkOpensTheRepository(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.want(`
			run -- git log --format=%s
			mkdir out; fails run --write ideas.jsonl --write out/ -- git branch closed
			run --write sub -- git branch open
			(cd sub; run --scratch . -- sh -ec 'echo more >>b; git commit -qam lost; git branch lost')
			git branch --format='%(refname:short) %(subject)'`,
			"first\nmain first\nopen first\n")
	})
}

func TestSubmodules(t *testing.T) {
	rig.Slow(t)
	inEachLayout(t, func(s shell, layout string) {
		s.wantQuiet(layout+`
			git clone -q --bare . ../lib.git
			git() { command git -c protocol.file.allow=always "$@"; }
			inside 'git -c protocol.file.allow=always submodule -q add "$PWD/../lib.git" lib; git commit -qm lib' --read ../lib.git
			inside 'cd lib; echo more >>a; git commit -qam inner; cd ..; git commit -qam bump'
			git -C lib log -1 --format=%s
			inside 'git mv lib moved; git commit -qm moved' --write .gitmodules
			(cd moved; inside 'git branch topic')
			inside 'git submodule -q deinit moved; git -c protocol.file.allow=always submodule -q update --init'
			git submodule status | cut -c1 | tr ' ' _; git -C moved log -1 --format=%s topic; git status -s`,
			"inner\n_\ninner\n")
	})
}

func TestLFS(t *testing.T) {
	rig.Need(t, "git-lfs")
	rig.Slow(t)
	inEachLayout(t, func(s shell, layout string) {
		s.wantQuiet(layout+`
			git lfs install --skip-repo >/dev/null
			inside '
				{ git lfs install --local; git lfs track "*.bin"; } >/dev/null
				echo large >x.bin; git add -A; git commit -qm large
				git clone -q . copy'
			git cat-file blob HEAD:x.bin | head -1
			cat copy/x.bin; git -C copy status -s
			ls "$TOP/work/.git/hooks/pre-push" copy/.git/hooks/pre-push | wc -l`,
			"version https://git-lfs.github.com/spec/v1\nlarge\n2\n")
	})
}

func TestOnlyHarmlessSettingsAreKept(t *testing.T) {
	asEachUser(t, func(s shell) {
		messages := s.want(`
			git clone -q --bare . remote.git; git remote add origin "$PWD/remote.git"
			git branch old; git config branch.old.remote origin
			inside '
				git checkout -qb topic; git push -qu origin topic >/dev/null; git branch -qD old
				git config alias.st "!true"; git st
				git config branch.main.remote https://site.test/x; git remote set-url origin https://site.test/x
				echo true >.git/hooks/pre-commit'
			git config --get-regexp '^(branch|alias)'; git remote get-url origin | grep -c remote.git
			fails test -e .git/hooks/pre-commit; leftovers`,
			"branch.topic.remote origin\nbranch.topic.merge refs/heads/topic\n1\n")
		assert.Contains(s.T, "messages", messages,
			"settings alias.st, branch.main.remote, remote.origin.url were not kept", "/work/.git/config\n",
			"hooks pre-commit were not kept")
	})
}

func TestHooksRunInside(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.want(`
			printf '#!/bin/sh\necho $0 >>ran\n' >check; chmod +x check; ln -s ../../check .git/hooks/pre-commit
			inside 'git commit -q --allow-empty -m second'
			mkdir .husky; cp check .husky/pre-commit
			inside '
				git config core.hooksPath .husky/_; mkdir -p .husky/_; cp .husky/pre-commit .husky/_
				git commit -q --allow-empty -m third
				! echo false 2>/dev/null >.husky/pre-commit'
			sed "s|$PWD/||" ran; ls .husky`,
			".git/hooks/pre-commit\n.husky/_/pre-commit\npre-commit\n")
	})
}

func TestIdentityComesWithoutLoginsOrSigning(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.wantQuiet(`
			printf '[user]\nemail=work@site.test\n' >~/work.inc; echo '*.tmp' >~/ignored
			git config --global "includeIf.gitdir:$PWD/.path" '~/work.inc'
			git config --global core.excludesFile '~/ignored'
			git config --global credential.helper store; git config --global commit.gpgsign true
			git config commit.gpgsign true
			inside 'touch x.tmp; git status -s; git commit -q --allow-empty -m second; ! git config credential.helper'
			git log -1 --format=%ae; git config --local commit.gpgsign`,
			"work@site.test\ntrue\n")
	})
}

func TestFetchedFoldersStayRemovable(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.wantQuiet(`
			install='mkdir -p node_modules/x/.vscode; echo A=1 >node_modules/x/.env; git clone -q . build/_deps/y'
			inside "$install"
			inside "rm -rf node_modules build; $install"
			mkdir -p lib/.husky; touch lib/.husky/pre-commit lib/.pre-commit-config.yaml
			git -C lib init -q; git -C lib add -A; git -C lib commit -qm hooks; mv lib ..
			inside 'git clone -q ../lib; git clone -q --shared . borrower' --read ../lib
			git -C lib status -s; git -C borrower status -s`, "")
	})
}

func TestWriteOfASettingOpensIt(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.wantQuiet(`
			mkdir .claude .vscode; echo old >.envrc
			inside '
				sed -i s/old/new/ .envrc; echo {} >.claude/settings.json; echo {} >.vscode/tasks.json
				git config alias.st status; echo true >.git/hooks/pre-commit' \
				--write .envrc --write .claude --write .vscode --write .git/config --write .git/hooks
			cat .envrc .claude/settings.json .vscode/tasks.json .git/hooks/pre-commit; git config alias.st`,
			"new\n{}\n{}\ntrue\nstatus\n")
	})
}

func TestUsersGitWorksDuringARun(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.wantQuiet(`
			git worktree add -q ../other; git worktree add -q ../gone
			start one 'git config branch.main.rebase true' 'git commit -q --allow-empty -m inside; ! git config alias.st'
			(cd ../other; inside 'git commit -q --allow-empty -m sibling')
			git config alias.st status; git config http.extraheader 'Authorization: x'
			echo true >.git/hooks/pre-push
			git commit -q --allow-empty -m outside; git worktree remove ../gone; git worktree add -q ../new
			cd ../other; start two '' 'git commit -q --allow-empty -m last; ! git config http.extraheader'
			cd ../work; finish one
			cd ../other; finish two
			git log --format=%s main -2; git log --format=%s -2; git -C ../new status -s
			git config alias.st; git config branch.main.rebase; cat ../work/.git/hooks/pre-push`,
			"inside\noutside\nlast\nsibling\nstatus\ntrue\ntrue\n")
	})
}

// A database's volume is such a folder.
func TestFoldersOfAnotherUserStopNoRun(t *testing.T) {
	rig.Need(t, "git")
	if len(rig.Users()) == 1 {
		t.Skip("only root can give a folder away")
	}
	shell{t, rig.Shell{}}.with("USER_ID", fmt.Sprint(rig.OtherUser)).wantQuiet(`
		mkdir -p volume/.vscode group drop; touch volume/.env group/.env
		give() { chown -R 999:999 volume group drop; chmod 700 volume; chmod 750 group; chmod 1733 drop; }
		give; inside 'echo root'
		chown -R $USER_ID "$TOP"; give
		setpriv --reuid $USER_ID --regid $USER_ID --clear-groups "$FETCHGATE" $RUN --allow site.test --write . -- \
			sh -ec 'echo user; ! touch drop/.envrc 2>/dev/null'`,
		"root\nuser\n")
}

func TestUnusualIndexesAreLeftAlone(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.wantQuiet(`
			git clone -q . newer; git -C newer config core.repositoryformatversion 1; git -C newer config extensions.future true
			inside '
				touch newer/.git/index
				git init -q --object-format=sha256 long; touch long/f; git -C long add f
				git clone -q . split; git -C split update-index --split-index
				git clone -q . sparse; git -C sparse sparse-checkout set --sparse-index other
				git clone -q --bare . bare.git; git -C bare.git read-tree HEAD'`, "")
	})
}

func TestWhatGitWillShowAsChangedIsExplained(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		messages := s.want(`
			mkdir .vscode; echo 1 >.envrc; git add -A; git commit -qm one
			git switch -qc other; echo 2 | tee .envrc >.vscode/tasks.json; git add -A; git commit -qm two
			inside 'git switch -q main'; git status -s
			mkdir ../empty; cd ../empty; inside 'git clone -qb other ../work' --read ../work/.git`,
			" M .envrc\n?? .vscode/\n")
		assert.Contains(s.T, "messages", messages, "git could not update what is protected", "/work/.envrc, /",
			"/work/.vscode/tasks.json; read", "git shows what was disarmed as deleted")
	})
}

func TestPlaceholdersGoAgain(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.wantQuiet(`
			rm -r .git/hooks; git config extensions.worktreeConfig true
			list() { find . -printf '%p %m %y\n' | sort; cat .git/config; }
			list >../before; inside 'test -d .git/hooks -a -e .git/config.worktree'; list | diff ../before -`, "")
	})
}

func TestManyRunsAtOnceLoseNoSetting(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.wantQuiet(`
			for i in 1 2 3; do
				git worktree add -q ../w$i
				(cd ../w$i; for j in 1 2 3 4; do inside 'git commit -q --allow-empty -m inside'; done) &
				runs="$runs $!"
			done
			for i in $(seq 100); do until git config user.k$i v 2>/dev/null; do :; done; done
			for run in $runs; do wait $run; done
			git config --get-regexp ^user.k | wc -l; git log --format=%s w1 w2 w3 -1; git rev-list --count w1 ^main`,
			"100\ninside\n4\n")
	})
}

func TestWithoutGitNothingIsShown(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		s.OwnMounts = true
		messages := s.want(`
			echo SECRET >.env; git add .env; git config http.extraheader SECRET
			for git in /usr/bin/git /usr/local/bin/git; do if [ -e $git ]; then mount --bind /dev/null $git; fi; done
			inside 'test ! -s .git/config; ! grep -R SECRET .'
			grep -c SECRET .git/config; printf '[core]\nhooksPath=tools\n' >>.git/config
			inside 'echo started' || echo $?`,
			"1\n125\n")
		assert.Contains(s.T, "messages", messages, "git is not installed")
	})
}
