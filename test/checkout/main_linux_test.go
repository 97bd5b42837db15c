package checkout

import (
	"fmt"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// prelude starts each script in a checkout named work, which lies in $TOP beside the home folder.
// A script stops at the first command that fails.
const prelude = `
set -e
TOP=$PWD
export HOME=$TOP/home
mkdir home
printf '[user]\nname=Ada\nemail=ada@site.test\n[init]\ndefaultBranch=main\n' >home/.gitconfig
git init -q work
cd work
mkdir sub
echo a >a
echo b >sub/b
git add -A
git commit -qm first

run() { "$FETCHGATE" $RUN --allow site.test "$@"; }
# inside runs a script under --write . and these flags.
inside() { text=$1; shift; run --write . "$@" -- sh -ec "$text"; }
# fails stops the script if a command succeeds.
fails() { if "$@" 2>/dev/null; then echo "succeeded: $*"; exit 1; fi; }
# start runs two scripts in the background, and returns after the first. The second waits for finish.
start() {
	name=$1 first=$2 second=$3
	shift 3
	"$FETCHGATE" $RUN --allow site.test --write . "$@" -- sh -ec "$first
		touch $name.started; until [ -e $name.go ]; do sleep 0.01; done; rm $name.go
		$second" &
	eval "$name=$!"
	started="$started $!"
	trap '[ $? = 0 ] || kill $started 2>/dev/null' EXIT
	until [ -e $name.started ]; do kill -0 $!; sleep 0.01; done
	rm $name.started
}
finish() { touch $1.go; eval "wait \$$1"; }
# leftovers prints what a run may not leave behind.
leftovers() {
	find "$TOP" \( -path '*/.git/*' -name fetchgate -o -path '*/.git/commondir' -o -name config -type l \
		-o -name '*.disarmed~*' -o -path '*/fetchgate/runs/*' \) -print
}
`

type shell struct {
	*testing.T
	rig.Shell
}

// asEachUser runs a test as an ordinary user. The slow tests run it as root too.
func asEachUser(t *testing.T, test func(s shell)) {
	rig.Need(t, "git")
	t.Parallel()
	users := rig.Users()
	for i, uid := range users {
		t.Run(fmt.Sprint("uid ", uid), func(t *testing.T) {
			if i < len(users)-1 {
				rig.Slow(t)
			}
			test(shell{t, rig.Shell{UID: uid}})
		})
	}
}

// want runs a script that must succeed, checks all that it prints, and returns its messages.
func (s shell) want(script, output string) (messages string) {
	s.Helper()
	got := s.Run(script)
	assert.Equal(s.T, "status", got.Code, 0)
	assert.Equal(s.T, "output", got.Stdout, output)
	return got.Stderr
}

// wantQuiet is want for an honest script: fetchgate has nothing to say, and leaves nothing behind.
func (s shell) wantQuiet(script, output string) {
	s.Helper()
	assert.Lacks(s.T, "messages", s.want(script+"\nleftovers", output), "fetchgate:", "error:", "fatal:")
}

func (s shell) Run(script string) rig.Result {
	s.Helper()
	return s.Shell.Run(s.T, prelude+script)
}

// with gives a script a variable, for text that would be hard to quote.
func (s shell) with(name, value string) shell {
	s.Env = append(s.Env[:len(s.Env):len(s.Env)], name+"="+value)
	return s
}
