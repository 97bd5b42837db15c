package confine

import "testing"

const (
	secretPolicy = plainPolicy +
		"secrets:\n  KEY: {hosts: site.test, file: ../outside/keys/key}\n"
	makeSecret = "mkdir ../outside/keys; echo first-value >../outside/keys/key\n"
)

func TestProtectedFilesCannotBeChangedOrReplaced(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.policy = "version: 1\nallow: [{sources: sources.yml}]\n"
		s.want(`
			mkdir -p a/b logs; mv policy.yml a/b
			echo 'sources: [{id: s, url: "https://site.test/"}]' >a/b/sources.yml
			POLICY=a/b/policy.yml run --write . --audit-log logs/log -- \
				python3 probe.py change a/b/policy.yml a/b/sources.yml logs/log
			ls a/b logs`,
			"tried\na/b:\npolicy.yml\nsources.yml\n\nlogs:\nlog\n")
	})
}

func TestInheritedDescriptorsGiveNoMoreThanTheyShow(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			echo kept >../outside/file
			run -- sh -c '
				cat
				echo changed >/proc/self/fd/0
				chmod 777 /proc/self/fd/0 && echo changed the mode
				echo changed >/proc/self/fd/5/file
				python3 probe.py find /proc/1/fd/5/file' <../outside/file 5<../outside
			cat ../outside/file`,
			"kept\ntried\nkept\n")
	})
}

func TestTheSystemIsReadOnly(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`run -- python3 probe.py system`, "tried\n")
	})
}

// notFetchgates makes find pass over the files with which programs trust the run's CA.
const notFetchgates = `\( -name .pki -o -name .npmrc -o -name "fetchgate-ca-*" \) -prune -o`

func TestPrivateFoldersAreEmptyAndLeaveNothing(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkdir ../temp; export TMPDIR=$PWD/../temp
			touch ~/key ../temp/old
			run --read .. -- sh -c '
				find ~ $TMPDIR /var/tmp /dev/shm /run -mindepth 1 `+notFetchgates+` -print
				touch ~/new $TMPDIR/new && echo writable'
			ls ~; ls ../temp`,
			"writable\nkey\nold\n")
	})
}

func TestTheHomeFolderIsHiddenAtEachOfItsMounts(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(`
			touch ~/key; mkdir again; mount --bind ~ again
			run -- ls again; echo $?`,
			"0\n")
	})
}

func TestTheMostSpecificPathWins(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkdir -p a/b/c tie
			run --write a/b/c --read a/b --write a --read tie --write tie -- \
				sh -c 'touch new a/new a/b/new a/b/c/new tie/new; mv a/b a/moved'
			find . -name new | sort`,
			"./a/b/c/new\n./a/new\n")
	})
}

func TestFilesCanBeRenamedAcrossTheFoldersOfAProtectedFile(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		// mv would hide EXDEV by copying.
		s.want(`
			mkdir -p a/b c; mv policy.yml a/b; touch file
			POLICY=a/b/policy.yml run --write . --write c -- python3 -c 'import os
for old, new in ("file", "a/b/file"), ("a/b/file", "c/file"), ("c", "a/c"): os.rename(old, new)'
			find . -name file`,
			"./a/c/file\n")
	})
}

func TestMissingWritePathsAreCreated(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			run --write x/file --write y/folder/ -- sh -c 'echo 1 >x/file; echo 2 >y/folder/f; touch x/no'
			cat x/file y/folder/f; ls x`,
			"1\n2\nfile\n")
	})
}

func TestABacklogIsWritableOnlyIfItIsNamed(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.policy = "version: 1\nstart: [{backlog: b.yml}]\nallow: [{host: site.test, links: 1}]\n"
		s.want(`
			echo 'backlog: []' >b.yml
			run --write b.yml -- sh -c 'echo "# one" >>b.yml'
			run --write . --write b.yml -- sed -i s/one/two/ b.yml
			run --write . -- sed -i s/two/three/ b.yml
			cat b.yml`,
			"backlog: []\n# two\n")

		s.policy = "version: 1\nstart: [{backlog: b.yml}]\nallow: [{sources: b.yml, links: 1}]\n"
		s.wantRefusal(`
			echo '{backlog: [], sources: [{id: s, url: "https://site.test/"}]}' >b.yml
			run --write b.yml`, "it is a --write path", "remove that flag")
	})
}

func TestASecretsFileStaysHidden(t *testing.T) {
	// The command searches before and after the script has replaced the secret.
	const search = `
		mkfifo go; echo plain-value >../outside/note
		run --read ../outside -- sh -c '
			grep -Rh value ../outside; read line <go; grep -Rh value ../outside' |
			{ read line; echo $line; replace; echo >go; cat; }`
	const onlyTheNote = "plain-value\nplain-value\n"
	asEachUser(t, func(s shell) {
		s.policy = secretPolicy
		s.want(makeSecret+`
			replace() { echo next-value >../new; mv ../new ../outside/keys/key; }`+search,
			onlyTheNote)
		s.want(makeSecret+`
			replace() (cd ../outside; mv keys ../old; mkdir keys; echo next-value >keys/key)`+search,
			onlyTheNote)
		s.want(makeSecret+`
			(cd ../outside; mkdir ..1; mv keys ..1; ln -s ..1 ..data; ln -s ..data/keys keys)
			replace() (cd ../outside; mkdir -p ..2/keys; echo next-value >..2/keys/key; ln -sfn ..2 ..data)`+search,
			onlyTheNote)

		s.policy = plainPolicy +
			"roles:\n  other:\n    secrets:\n      KEY: {hosts: site.test, file: ../outside/keys/key}\n"
		s.want("replace() {\n"+makeSecret+"}"+search, onlyTheNote)
	})
}
