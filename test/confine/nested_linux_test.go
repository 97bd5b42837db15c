package confine

import (
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// asOrdinaryUser is for bubblewrap, which fails for a root that has no capabilities.
func asOrdinaryUser(t *testing.T) shell {
	rig.Need(t, "bwrap")
	s := shell{t: t, uid: os.Geteuid(), policy: plainPolicy}
	if s.uid == 0 {
		s.uid = rig.OtherUser
	}
	return s
}

func TestBubblewrapWorksInEveryLayout(t *testing.T) {
	asOrdinaryUser(t).want(`
		mkfifo pipe
		for flags in "" '--write out/' '--write .'; do
			run $flags -- bwrap --unshare-user --unshare-pid --unshare-net --bind / / --dev /dev --proc /proc \
				bwrap --ro-bind / / sh -c 'echo >policy.yml || echo works'
		done`,
		"works\nworks\nworks\n")
}

// Chromium refuses to start if it cannot make its own sandbox.
func TestChromiumKeepsItsOwnSandbox(t *testing.T) {
	rig.Slow(t)
	rig.Need(t, "chromium")
	asOrdinaryUser(t).want(`
		echo '<p id=p></p><script>p.textContent = 6 * 7</script>' >page.html
		run --write . -- chromium --headless --disable-gpu --dump-dom page.html | grep -o '>42<'`,
		">42<\n")
}

func TestProtectedFilesHoldInNestedNamespaces(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(s.withFile("nested.py")+`run --write . -- python3 nested.py; echo $?; cat policy.yml`, "tried\n0\n"+plainPolicy)
	})
}

func TestAHiddenFileInScratchCannotBeMovedInNestedNamespaces(t *testing.T) {
	t.Parallel()
	// Root cannot map itself in a new namespace, and so cannot make files there.
	s := asOrdinaryUser(t)
	s.policy = plainPolicy + "secrets:\n  KEY: {hosts: site.test, file: key}\n"
	s.want(s.withFile("nested.py")+`echo first-value >key; run --scratch . -- python3 nested.py key`, "tried\n")
}

// Whether the user owns a cgroup is the machine's choice, and each answer has its right result.
func TestUnshareAllWorksUnlessItCouldChangeACgroup(t *testing.T) {
	const script = `
		look='mount -t cgroup2 none /var/tmp && find /var/tmp -writable | head -n 1 && echo mounted'
		unshare --map-root-user --cgroup --mount sh -c "$look"; echo --
		run --write . -- unshare --map-root-user --cgroup --mount sh -c "$look"
		run --write . -- bwrap --unshare-all --ro-bind / / --proc /proc echo works`
	result := asOrdinaryUser(t).script(script)
	outside, inside, _ := strings.Cut(result.Stdout, "--\n")
	if _, err := os.Stat("/sys/fs/cgroup"); err == nil && outside == "mounted\n" {
		assert.Equal(t, "output", inside, "mounted\nworks\n")
		return
	}
	assert.Equal(t, "output", inside, "")
}

// standInCgroups gives fetchgate a writable stand-in for each of its cgroups.
const standInCgroups = `while IFS=: read id names path; do
		folder=/sys/fs/cgroup/${names#name=}$path
		mkdir -p $folder; echo $$ >$folder/cgroup.procs
	done </proc/self/cgroup`

func TestCgroupNamespacesAreOffWhereACgroupMayBeOpen(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		for _, cgroups := range []string{": none can be found", standInCgroups} {
			result := s.script(`
				mount -t tmpfs none /sys/fs/cgroup
				` + cgroups + `
				exec "$FETCHGATE" $RUN --policy policy.yml -- unshare --user --cgroup echo made`)
			assert.Equal(s.t, "output", result.Stdout, "")
			assert.Contains(s.t, "error", result.Stderr, "cgroup namespaces are off", "in place of --unshare-all")
		}
	})
}
