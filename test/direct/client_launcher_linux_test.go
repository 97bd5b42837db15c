package direct

import (
	"os"
	"slices"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// clientLauncherHelpers start each script of this file.
//
//	run COMMAND...      runs a confined command
//	program FILE TEXT   writes a shell script
const clientLauncherHelpers = `set -e
run() { "$FETCHGATE" $RUN --allow a.test "$@"; }
program() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
`

func clientShell(t *testing.T, path, script string) rig.Result {
	t.Helper()
	return rig.Shell{UID: os.Geteuid(), Env: []string{"PATH=" + path}}.Run(t, clientLauncherHelpers+script)
}

func TestClientLauncherLeavesNodeAsItIs(t *testing.T) {
	t.Parallel()
	got := clientShell(t, clientPath(rig.Need(t, "node")), `
		cat >describe.js <<-'END'
			console.log(process.execPath, process.argv0, process.argv.slice(2), process.pid == process.env.PID)
			console.log(process.env["odd-name"], process.env.NODE_EXTRA_CA_CERTS, Object.keys(process.env).sort())
			process.exitCode = 7
		END
		start='exec env -i PATH="$PATH" PID=$$ odd-name=kept NODE_EXTRA_CA_CERTS=/dev/null node describe.js "a b" ""'
		sh -c "$start" >outside || echo $?
		run -- sh -c "$start" >inside 2>/dev/null || echo $?
		diff outside inside
		cat inside`)
	assert.Equal(t, "status", got.Code, 0)
	assert.Contains(t, "output", got.Stdout, "7\n7\n", "true\nkept /dev/null")
}

func TestClientLauncherFollowsPath(t *testing.T) {
	t.Parallel()
	got := clientShell(t, clientPath(), `
		program old/bin/node 'echo old ${NODE_EXTRA_CA_CERTS:+trusts}'
		program new/bin/node 'echo new ${NODE_EXTRA_CA_CERTS:+trusts}'
		PATH=$PWD/old/bin:$PATH run -- sh -ec '
			env -i PATH="$PATH" node
			env -i PATH="$(echo "$PATH" | sed s/old/new/)" node
			env -i "$(command -v node)"
			command -v uvx || echo no uvx'`)
	assert.Equal(t, "result", got, rig.Result{Stdout: "old trusts\nnew trusts\nold trusts\nno uvx\n"})
}

// Asked for the system's version, nodenv and asdf start the first program on PATH that is not their own.
func TestClientLauncherLetsAShimFindTheSystemsProgram(t *testing.T) {
	t.Parallel()
	got := clientShell(t, clientPath(), `
		program system/bin/node 'echo system'
		program manager/bin/node '[ -z "$AGAIN" ] || exit 1
			export AGAIN=1
			exec "$(PATH=$(echo "$PATH" | sed s/manager/none/); command -v node)"'
		PATH=$PWD/manager/bin:$PWD/system/bin:$PATH run -- node

		# The shims of mise are links to its binary.
		mkdir shims
		ln -s /bin/sh shims/node
		PATH=$PWD/shims:$PATH run -- node -c 'test "$(command -v node)" = "$PWD/shims/node" && echo shim'`)
	assert.Equal(t, "result", got, rig.Result{Stdout: "system\nshim\n"})
}

func TestClientLauncherOfARunInsideARunFindsTheProgram(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Need(t, "python3")
	user := slices.Max(rig.Users()) // Root cannot nest a run.
	got := rig.Shell{UID: user, Env: []string{"PATH=" + clientPath()}}.Run(t, clientLauncherHelpers+`
		program bin/node 'echo started'
		# The inner run cannot be handed a file from outside the outer one.
		only_pipes='import subprocess, sys; subprocess.run(sys.argv[1:], input=b"")'
		PATH=$PWD/bin:$PATH run --read "$FETCHGATE" -- python3 -c "$only_pipes" \
			"$FETCHGATE" $RUN --allow a.test -- sh -c 'ulimit -t 5; env -i "$(command -v node)"'`)
	assert.Equal(t, "output", got.Stdout, "started\n")
}

func TestClientLauncherOutlivesAnUpgradeOfFetchgate(t *testing.T) {
	t.Parallel()
	got := clientShell(t, clientPath(), `
		program work/bin/node 'echo started'
		cp "$FETCHGATE" fetchgate
		FETCHGATE=$PWD/fetchgate
		mkfifo upgraded
		cd work
		PATH=$PWD/bin:$PATH run -- sh -c 'echo running; read line; node' 0<>../upgraded |
			{ read line; rm ../fetchgate; echo >../upgraded; cat; }`)
	assert.Equal(t, "result", got, rig.Result{Stdout: "started\n"})
}

func TestClientNpmScriptsKeepTheirOptionsAndStatus(t *testing.T) {
	t.Parallel()
	got := clientShell(t, clientPath(rig.Need(t, "npm")), `
		mkdir work
		cd work
		echo '{"scripts": {"test": "echo $0 $NODE_OPTIONS; exit 7"}}' >package.json
		run -- npm config get update-notifier
		NODE_OPTIONS=--no-warnings run -- npm test --silent`)
	assert.Equal(t, "status", got.Code, 7)
	assert.Equal(t, "output", got.Stdout, "false\nsh --no-warnings\n")
}
