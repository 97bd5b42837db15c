package confine

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// ownSystemFolders gives a script with mounts of its own two system folders that it may fill.
const ownSystemFolders = `
	mount -t tmpfs -o mode=755 none /opt; mount -t tmpfs -o mode=755 none /usr/local; mkdir /usr/local/etc
`

// present prints those of its arguments that exist.
const present = `sh -c 'for path; do test -e $path && echo $path; done; echo looked' sh`

func TestOnlyTheSystemAndTheWorkingFolderAreThere(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(`
			touch ~/key; mount -t tmpfs none /mnt; mkdir /mnt/mine /mnt/other; cp policy.yml /mnt/mine; cd /mnt/mine
			run -- `+present+` /bin/sh /etc/passwd /sys/kernel policy.yml \
				../other ~/key /srv /media /var/log /var/lib/dpkg /boot
			run --read / -- `+present+` ../other ~/key
			run --read ~ -- sh -c 'ls ~'`,
			"/bin/sh\n/etc/passwd\n/sys/kernel\npolicy.yml\nlooked\n../other\nlooked\nkey\n")
	})
}

func TestAWorkingFolderThatHoldsTheHomeIsEmpty(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(`
			export POLICY=$PWD/policy.yml; top=${PWD%/*}; touch ~/key ../outside/file
			for folder in ~ $top /tmp /; do
				cd $folder
				run -- sh -c 'test "$(pwd -P)" = "$0" && find $1 `+notFetchgates+` -type f -print && touch ~/new && echo empty' "$(pwd -P)" $top
			done
			cd ~; run --write out -- sh -c 'echo saved >out; ls'; cat out`,
			"empty\nempty\nempty\nempty\nout\nsaved\n")
	})
}

func TestHomesInsideASystemFolderAreHidden(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(ownSystemFolders+`
			mkdir -p /opt/home/me/project /opt/home/other /opt/tool /opt/again /opt/all
			touch /opt/home/me/key /opt/home/me/project/source /opt/home/other/key /opt/tool/program
			mount -t tmpfs none /home; touch /home/key; mount --bind /home /opt/all
			export HOME=/opt/home/me POLICY=$PWD/policy.yml; mount --bind ~ /opt/again; cd ~/project
			run --write . -- sh -c 'touch new; find /opt `+notFetchgates+` -type f -print | sort'; ls
			HOME=/opt run -- `+present+` /opt/tool`,
			"/opt/home/me/project/new\n/opt/home/me/project/source\n/opt/tool/program\nnew\nsource\nlooked\n")
	})
}

func TestASystemLinkLeadsWhereItDoesOutside(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(`
			mount -t tmpfs -o mode=755 none /run; mkdir /run/resolver /run/etc
			echo '# the resolver' >/run/resolver/conf; touch /run/resolver/state
			cp -a /etc/passwd /etc/alternatives /run/etc; ln -s ../run/resolver/conf /run/etc/resolv.conf
			mount --bind /run/etc /etc
			run -- sh -c 'cat /etc/resolv.conf; ls /run/resolver'`,
			"# the resolver\nconf\n")
	})
}

func TestSettingsThatOthersCannotReadAreHidden(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(`run -- find /etc -type f ! -perm -o=r -readable; echo looked`, "looked\n")

		// The second search follows a change of password, which replaces the file.
		s.ownMounts = true
		s.want(ownSystemFolders+`
			mkfifo go; work=$PWD
			(cd /usr/local/etc; mkdir -m 700 private; echo public-value >open; echo key-value >private/key
				umask 077; echo shadow-value >shadow)
			run -- sh -c 'grep -Rh value /usr/local/etc; read line <go; grep -Rh value /usr/local/etc' |
				{ read line; echo $line; cd /usr/local/etc; cp -p shadow new; mv new shadow; echo >$work/go; cat; }
			run --read /usr/local/etc/shadow -- cat /usr/local/etc/shadow
			run --scratch /usr/local -- grep -Rh value /usr/local/etc`,
			"public-value\npublic-value\nshadow-value\npublic-value\n")
	})
}

func TestALoginBesideASecretSettingDoesNotUncoverIt(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(ownSystemFolders+`
			mkdir /usr/local/bin; touch /usr/local/etc/open /usr/local/etc/npmrc; (umask 077; touch /usr/local/etc/key)
			run -- ls /usr/local/etc`,
			"open\n")
	})
}

func TestLoginsOfApplicationsAndOfClonedProgramsAreHidden(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(ownSystemFolders+`
			for folder in /opt/app ~/bin; do
				mkdir -p $folder/.git
				(cd $folder; touch .env .env.local .env.example .netrc .git/config program)
			done
			PATH=$PATH:~/bin
			list='find /opt/app ~/bin -type f -printf "%P\n" | sort | uniq -c | xargs'
			run -- sh -c "$list"
			run --read /opt/app --read ~/bin/.git --read ~/bin/.env -- sh -c "$list"`,
			"2 .env.example 2 program\n2 .env 2 .env.example 1 .env.local 2 .git/config 1 .netrc 2 program\n")
	})
}

func TestRootCannotReadTheMachinesSetUpData(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(`
			mount -t tmpfs none /sys; mkdir /sys/firmware; touch /sys/firmware/config /sys/other
			run -- `+present+` /sys/firmware/config /sys/other
			run --read /sys/firmware -- `+present+` /sys/firmware/config`,
			"/sys/other\nlooked\n/sys/firmware/config\nlooked\n")
	})
}

func TestAHomeOrTemporaryFolderThatEnvNamesIsPrivate(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(`
			mount -t tmpfs none /mnt; mkdir /mnt/tmp; touch /mnt/tmp/key
			run --env HOME=/mnt/home --env TMPDIR=/mnt/tmp -- sh -c 'touch ~/new $TMPDIR/new && ls $TMPDIR'
			find /mnt -name new`,
			"new\n")
	})
}

func TestSettingsThatOnlyAGroupCanReadAreHidden(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		rig.Unavailable(t, "only root can give a user a group")
	}
	shell{t: t, uid: 0, policy: plainPolicy}.want(`
		chmod 755 ..
		unshare --mount sh -c '`+ownSystemFolders+`
			echo key-value >/usr/local/etc/key; chown 0:4242 /usr/local/etc/key; chmod 640 /usr/local/etc/key
			member="setpriv --reuid 54321 --regid 54321 --groups 4242"
			$member cat /usr/local/etc/key
			$member "$@" -- sh -c "cat /usr/local/etc/key || echo hidden"' sh "$FETCHGATE" $RUN --policy policy.yml`,
		"key-value\nhidden\n")
}

func TestTheStateFolderIsNeverShown(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(`
			state=~/.local/state/fetchgate; mkdir -p ~/.local
			forge='ls $0; touch $0/forged; mv ${0%/*} ${0%/*}.old; mkdir -p $0; touch $0/forged; echo tried'
			run --write ~/.local -- sh -c "$forge" $state
			touch $state/journal
			run --read ~ -- sh -c "$forge" $state
			run --scratch ~/.local -- sh -c 'ls $0' $state
			XDG_STATE_HOME=$PWD/state run --write . -- sh -c "$forge" state/fetchgate
			find $state state -name forged`,
			"tried\ntried\ntried\n")
		if s.uid != 0 {
			s.wantRefusal("mkdir -p ~/.local/state; chmod 0 ~/.local/state; run --write ~/.local",
				"cannot hide the state folder", "usable again")
		}
	})
}
