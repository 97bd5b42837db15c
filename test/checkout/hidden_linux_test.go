package checkout

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestLoginsAreHidden(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			git remote add origin https://ada:SECRET1@site.test/x
			git config http.https://site.test/.extraheader 'AUTHORIZATION: basic SECRET2'
			git config url.https://SECRET3@site.test/.insteadOf ssh://site.test/
			git config credential.helper '!echo password=SECRET4'
			git config --add credential.helper 'store --file=.git/logins'; echo https://a:SECRET5@site.test >.git/logins
			mkdir ../temp; git config -f ../temp/creds http.extraheader SECRET6
			git config "includeIf.gitdir:$PWD/.git.path" "$TOP/temp/creds"
			git config extensions.worktreeConfig true; git config --worktree github.token SECRET7
			git update-ref -m 'pull https://a:SECRET8@site.test/x' refs/heads/pulled HEAD
			git init -q nested; git -C nested config http.extraheader SECRET9
			git init -q --bare bare.git; git -C bare.git config http.extraheader SECRET10
			mkdir .git/modules; git init -q --bare .git/modules/m; git -C .git/modules/m config http.extraheader SECRET11
			search='grep -Rho "SECRET[0-9]*" . ../temp | sort -u | wc -l; git remote get-url origin'
			sh -c "$search"
			run --read ../temp -- sh -c "$search"
			run --read ../temp --scratch . -- sh -c "$search"
			inside "$search; rm bare.git/HEAD .git/modules/m/HEAD" --read ../temp
			inside "$search" --read ../temp
			run --read .git/config -- git remote get-url origin
			leftovers`,
			"11\nhttps://ada:SECRET1@site.test/x\n"+
				"0\nhttps://site.test/x\n0\nhttps://site.test/x\n0\nhttps://site.test/x\n0\nhttps://site.test/x\n"+
				"https://ada:SECRET1@site.test/x\n")
	})
}

func TestDotenvsAreHidden(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			echo tracked >.env.test; echo committed >.env.edited; git add -A; git commit -qm env
			mkdir -p deep/er venv/.env ../data
			for f in .env .env.local .env.edited deep/er/.env target ../data/.env; do echo SECRET >$f; done
			ln -s ../target deep/.env; echo example >.env.example; echo python >venv/.env/cfg
			search='! grep -Rl SECRET "$0"/work "$0"/data'
			cd sub; run --read ../../data -- sh -c "$search" "$TOP"; cd ..
			run --scratch . --read ../data -- sh -c "$search && git add -A && ! git ls-files | grep -x .env" "$TOP"
			inside 'cat .env .env.test .env.edited .env.example venv/.env/cfg' | sed "s|$PWD/||"
			mkfifo .env.pipe; run -- test -f .env.pipe; inside 'test -f .env.pipe'
			run --read .env -- cat .env`,
			"# fetchgate hides this file; to show it, add --read .env\ntracked\ncommitted\nexample\npython\nSECRET\n")
	})
}

func TestOneRunCannotUncoverADotenvForTheNext(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkdir moved locked linked
			for f in .env moved/.env locked/.env target; do echo SECRET >$f; done; ln -s ../target linked/.env
			inside '
				git add -f .env; git commit -qm env
				mv moved node_modules || :; mv .env plain || :; ln .env hard || :; rm linked/.env || :
				chmod 0 locked'
			inside 'chmod 755 locked; ! grep -Rl SECRET .'
			cat .env locked/.env`,
			"SECRET\nSECRET\n")
	})
}

// Each script has the user's own git copy a secret into the repository, or has the sweep uncover it.
func TestNothingFetchesASecretForTheNextRun(t *testing.T) {
	rig.Slow(t)
	scripts := map[string]string{
		"index":    `mkdir -p __/home; touch __/home/key; git add __; forge __/ ../`,
		"dotenv":   `git add -f sub/.env`,
		"rerere":   `id=$(printf %040d 1); mkdir -p .git/rr-cache/$id; touch .git/rr-cache/$id/preimage; printf "$id\t../home/key\0" >.git/MERGE_RR`,
		"new HEAD": `touch HEAD commondir`,
	}
	asEachUser(t, func(s shell) {
		for name, script := range scripts {
			s.T.Run(name, func(t *testing.T) {
				shell{t, s.Shell}.with("PLANT", tools+script).want(`
					mkdir real; for f in ~/key sub/.env real/target; do echo SECRET >$f; done
					ln -s real conf; ln -s conf/target .env
					inside "echo work >new; git add new; $PLANT"
					git commit -qam later; git ls-files
					inside '! grep -r SECRET . && ! git cat-file --batch-all-objects --batch | grep -a SECRET'`,
					"a\nnew\nsub/b\n")
			})
		}
	})
}

func TestDiscoveryFollowsNothingPlanted(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		messages := s.want(`
			git worktree add -q ../linked; mkdir ../file ../link ../thief
			echo "gitdir: $PWD/.git" >../file/.git; ln -s "$PWD/.git" ../link/.git
			cp ../linked/.git ../thief/.git; git clone -q --shared . ../borrower
			for d in file link thief borrower; do
				cd "$TOP/$d"; git log --format=%s
				inside "! git log 2>/dev/null && ! test -e $TOP/work/.git/objects"
			done
			cd ../file; run --read ../work/.git -- git log --format=%s
			cd ~; git init -q; echo SECRET >key; git add key; git commit -qm key; mkdir project; cd project
			inside '! test -e ../key && ! test -e ../.git'`,
			"first\nfirst\nfirst\nfirst\nfirst\n")
		assert.Contains(s.T, "messages", messages, "/file/.git leads to a repository", "/link/.git leads to a repository",
			"/thief/.git leads to a repository", "/work/.git, or --write", "add --read /", "/work/.git/objects\n")
	})
}

func TestJournalIsNeverVisible(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`XDG_STATE_HOME=$PWD/state inside 'ls -A state/fetchgate; ! mkdir state/fetchgate/runs 2>/dev/null'; ls state/fetchgate`,
			"runs\n")
	})
}

// sed -i replaces the link where git follows it. Nobody can then tell whose change the file has.
func TestConfigReplacedDuringARunKeepsItsLoginsHidden(t *testing.T) {
	rig.Slow(t)
	asEachUser(t, func(s shell) {
		messages := s.want(`
			git config http.extraheader SECRET; git config alias.st status; git config alias.lg log
			start live '' ''; sed -i s/status/show/ .git/config; wait $live || echo $?
			git config --get-regexp '^(http|alias)'; grep -lc SECRET .git/config* | wc -l
			inside '! grep -R SECRET .'`,
			"125\nhttp.extraheader SECRET\nalias.lg log\n2\n")
		assert.Contains(s.T, "messages", messages, "was replaced or moved from outside", "which set alias.st (the rest is kept)")
	})
}

func TestDotenvsBesideASecretsFileAreHidden(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			for f in .env sub/.env target; do echo SECRET >$f; done; ln -s target .env.local; echo SECRET-of-the-proxy >key
			git config http.extraheader SECRET
			echo '{version: 1, allow: [site.test], secrets: {KEY: {file: key, hosts: [site.test]}}}' >policy.yml
			run --policy policy.yml -- sh -ec 'git log --format=%s; ! grep -R SECRET .'`,
			"first\n")
	})
}
