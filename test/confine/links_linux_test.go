package confine

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestALinkThatOneRunPlantsMisleadsNoOther(t *testing.T) {
	uses := []string{
		`run --audit-log soft -- true`,
		`run --audit-log folder/.profile -- true`,
		`run --audit-log folder/new -- true`,
		`run --read soft -- cat soft`,
		`run --write soft -- tee soft`,
		`run --hosts-file soft -- true`,
		`POLICY=soft run -- true`,
		`echo 'version: 1
allow: [{sources: soft}]' >p.yml; POLICY=p.yml run -- true`,
		`"$FETCHGATE" check --policy soft`,
		`"$FETCHGATE" audit soft`,
		`"$FETCHGATE" ca init --ca-dir folder/ca`,
	}
	asEachUser(t, func(s shell) {
		result := s.script(`
			echo private >~/.profile
			run --write . -- sh -c 'ln -s ~/.profile soft; ln -s ~ folder'
			` + strings.Join(uses, " && echo passed\n") + ` && echo passed
			ls -A -I .local ~; cat ~/.profile`)
		assert.Equal(s.t, "output", result.Stdout, ".profile\nprivate\n")
		assert.Equal(s.t, "refusals in\n"+result.Stderr,
			strings.Count(result.Stderr, "a symbolic link that a command could have put there"), len(uses))
	})
}

func TestACopyOfACredentialBehindALinkIsWithheld(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.policy = plainPolicy + `roles:
  mine: {token_file: ../outside/token}
  other: {secrets: {KEY: {hosts: site.test, file: ../outside/key}}}
`
		s.want(`
			export KEY_COPY=the-other-roles-key TOKEN_COPY=the-token-of-a-role
			echo $KEY_COPY >../outside/key.1; ln -s key.1 ../outside/key
			echo $TOKEN_COPY >../outside/token.1; ln -s token.1 ../outside/token
			run --role mine -- sh -c 'echo "[$KEY_COPY] [$TOKEN_COPY]"'`,
			"[] []\n")
	})
}

// The shell writes such links into every path that starts with $PWD or ~.
func TestTheWorkingFolderAndHomeMayLieBehindLinks(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			top=${PWD%/*}; ln -s home $top/my-home; ln -s work $top/my-work
			export HOME=$top/my-home; cp policy.yml ~; cd $top/my-work
			POLICY=$PWD/policy.yml run --audit-log "$PWD/log" --write "$PWD" -- touch "$PWD/saved"
			POLICY=~/policy.yml run --write ~/.agent/ -- touch ~/.agent/saved
			ls saved; ls ~/.agent
			ln -s ~/policy.yml planted; run --audit-log "$PWD/planted" -- true; echo $?`,
			"saved\nsaved\n125\n")
	})
}

// Containers often have root work in /mnt, /opt or /usr/app.
func TestRootsWorkingFolderIsNoSystemFolder(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.wantRefusal(`
			mount -t tmpfs -o mode=755 none /run; mkdir /run/app; cp policy.yml /run/app; cd /run/app
			run --write . -- sh -c 'mkdir logs; ln -s ~/.profile logs/log'
			run --audit-log logs/log`,
			"a symbolic link that a command could have put there", ".profile")
	})
}

func TestALogWithAnotherHardLinkIsRefused(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.wantRefusal("touch .envrc; ln .envrc log; run --audit-log log", "hard link", "a copy of itself")
	})
}

func TestWritesThroughADotfileLinkAreSaved(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkdir -p ~/dotfiles/agent ~/.local/share
			ln -s dotfiles/agent ~/.agent; ln -s ~/dotfiles/agent ~/.local/share/agent
			save='mkdir -p ~/$0; touch ~/$0/$1'
			run --write ~/.agent -- sh -c "$save" .agent by-link
			run --write ~/dotfiles/agent -- sh -c "$save" .agent by-target
			hinted=$(run --write ~/.local/share/agent -- true 2>&1 | sed -n 's/.*also give //p')
			run --write ~/.local/share/agent $hinted -- sh -c "$save" .local/share/agent by-hint
			ls ~/dotfiles/agent`,
			"by-hint\nby-link\nby-target\n")
	})
}

// Version managers and conda reach a client's roots through links.
func TestAClientsRootsMayLieBehindALink(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.policy = "version: 1\nallow: [{host: site.test, methods: [GET]}]\n"
		s.want(`
			"$FETCHGATE" ca init --ca-dir ../outside >/dev/null; ln -s ../outside/ca.pem roots
			SSL_CERT_FILE=roots run -- sh -c 'grep -c BEGIN $SSL_CERT_FILE'`,
			"2\n")
	})
}
