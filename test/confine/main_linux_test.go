package confine

import (
	"fmt"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const plainPolicy = "version: 1\nallow: [site.test]\n"

// prelude starts each script. Its run takes the flags and the command of fetchgate run.
// Where a shell function will not do, a script writes "$FETCHGATE" $RUN.
const prelude = `
run() { "$FETCHGATE" $RUN --policy "${POLICY:-policy.yml}" "$@"; }
mkdir home work outside
export HOME=$PWD/home
cd work
printf %s "$POLICY_TEXT" >policy.yml
printf %s "$PROBE_TEXT" >probe.py
`

// A shell runs scripts as one user. Each starts in a new folder named work,
// which holds policy.yml and probe.py and lies beside the folders home and outside.
type shell struct {
	t      *testing.T
	uid    int
	policy string
	// ownMounts gives the script a mount namespace, in which it is root.
	ownMounts bool
}

// asEachUser runs a test as this user and, if that is root, as another one too.
func asEachUser(t *testing.T, test func(s shell)) {
	rig.Need(t, "python3")
	for _, uid := range rig.Users() {
		t.Run(fmt.Sprint("uid ", uid), func(t *testing.T) {
			test(shell{t: t, uid: uid, policy: plainPolicy})
		})
	}
}

func (s shell) script(text string) rig.Result {
	s.t.Helper()
	env := []string{"POLICY_TEXT=" + s.policy, "PROBE_TEXT=" + rig.ReadFile(s.t, "testdata/probe.py")}
	return rig.Shell{UID: s.uid, Env: env, OwnMounts: s.ownMounts}.Run(s.t, prelude+text)
}

// want runs a script, and checks all that it prints.
func (s shell) want(script, output string) {
	s.t.Helper()
	assert.Equal(s.t, "output", s.script(script).Stdout, output)
}

// wantRefusal checks that a script's last run exits 125 with a cause and a fix.
func (s shell) wantRefusal(script, cause, fix string) {
	s.t.Helper()
	result := s.script(script + " -- echo started")
	assert.Equal(s.t, "status of "+script, result.Code, 125)
	assert.Equal(s.t, "output", result.Stdout, "")
	assert.Contains(s.t, "error", result.Stderr, cause, "hint: ", fix)
}
