package confine

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// changeEverything works in the folder that makeTree fills, and then prints what is there.
const (
	makeTree         = "mkdir -p a/b gone; echo old >a/b/file; touch gone/file; ln -s a/b/file link\n"
	changeEverything = `sh -c '
		echo new >>link && rm -r gone && mkdir gone && mv a moved && echo "# changed" >>policy.yml &&
		cat moved/b/file && ls gone'
		cat a/b/file; ls gone; grep -c changed policy.yml`
	changedOnlyInside = "old\nnew\nold\nfile\n0\n"
)

func TestChangesToScratchAreThrownAway(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(makeTree+`run --scratch . -- `+changeEverything, changedOnlyInside)
		s.want(`
			echo old >~/file; run --scratch ~/file -- sh -c 'echo new >>~/file; cat ~/file'; cat ~/file`,
			"old\nnew\nold\n")
	})
}

func TestScratchMayHaveMountsBelowIt(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(makeTree+`
			mkdir volume; mount -t tmpfs none volume; echo kept >volume/file
			run --scratch . -- sh -c 'echo added >>volume/file; cat volume/file; mountpoint volume'; cat volume/file
			mount -o remount,ro,bind volume
			run --scratch . -- sh -c 'cat volume/file; touch volume/new || echo read-only'
			run --scratch . -- `+changeEverything,
			"kept\nadded\nvolume is a mountpoint\nkept\nkept\nread-only\n"+changedOnlyInside)
	})
}

func TestScratchMayBelongToAnotherUserOrGroup(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		rig.Unavailable(t, "only root can give files away")
	}
	for _, owner := range []string{"54321", ":4242"} {
		shell{t: t, uid: 0, policy: plainPolicy}.want(
			makeTree+"chown -R "+owner+" .; run --scratch . -- "+changeEverything, changedOnlyInside)
	}
}

func TestScratchAndOtherPathsNest(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(`
			mkdir -p out/deep/cache shown
			run --scratch . --write out --scratch out/deep/cache --read shown --write new/file --audit-log log -- sh -c '
				touch lost out/saved out/deep/cache/lost; echo saved >new/file; echo forged >log
				touch shown/lost || echo read-only
				mv out/deep out/moved; mkdir -p out/deep/cache; touch out/deep/cache/lost'
			find . -name lost; ls out; cat new/file; grep -c forged log`,
			"read-only\ndeep\nsaved\nsaved\n0\n")
	})
}

func TestASecretInScratchStaysHidden(t *testing.T) {
	t.Parallel()
	const search = `
		mkfifo go; echo plain-value >../outside/keys/note
		run --scratch ../outside -- sh -c '
			echo started; read line <go; cd ../outside
			cp -r keys copied; mv keys/key keys/moved; ln keys/key linked; mv keys moved; grep -Rh value . | sort -u' |
			{ read line; echo next-value >../new; mv ../new ../outside/keys/key; echo >go; cat; }`
	asEachUser(t, func(s shell) {
		s.policy = secretPolicy
		s.want(makeSecret+search, "plain-value\n")

		// The mount leaves no overlay possible, so the folder is copied.
		s.ownMounts = true
		s.want(makeSecret+"mkdir ../outside/volume; mount -t tmpfs none ../outside/volume"+search, "plain-value\n")
	})
}

func TestAnOutsidePipeInScratchLeadsNowhere(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(`
			mkfifo p; exec 3<>p
			run 3>&- --scratch . -- sh -c 'echo leaked 1<>p; echo tried'
			echo nothing >&3; read line <&3; echo $line`,
			"tried\nnothing\n")
	})
}
