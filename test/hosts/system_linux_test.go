package hosts

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const systemHosts = `127.0.0.1	localhost
::1		localhost ip6-localhost ip6-loopback
fe80::1%lo0	localhost
ff02::1		ip6-allnodes
255.255.255.255	broadcasthost
127.0.0.9	wiki.test
`

// script runs in a mount namespace, in which /etc/hosts holds systemHosts.
func script(t *testing.T, text string) rig.Result {
	t.Helper()
	rig.Need(t, "curl")
	dns := rig.NewDNS(t).Addr
	run := rig.Options{DNS: dns}.RunCmd(t)
	got := rig.Run(t, rig.Cmd{
		Path: rig.Need(t, "unshare"),
		Args: []string{
			"--map-root-user", "--mount", "/bin/sh", "-c",
			`mount --bind "$HOSTS" /etc/hosts || exit; mkdir work; cd work; ` + text,
		},
		Env: []string{
			"PATH=/usr/bin:/bin",
			"HOSTS=" + rig.WriteFile(t, "hosts", systemHosts),
			"FG=" + run.Path,
			"RUN=" + strings.Join(run.Args, " "),
			"FETCHGATE_DNS=" + dns,
			"FETCHGATE_ALLOW=wiki.test,missing.test",
		},
	})
	t.Log(got.Stderr)
	return got
}

func TestCheckHintsAtTheFlag(t *testing.T) {
	t.Parallel()
	got := script(t, `"$FG" check wiki.test`).Stdout
	assert.Contains(t, "verdict", got, "deny unresolvable", "hint:     give --hosts-file /etc/hosts")

	got = script(t, `"$FG" check missing.test`).Stdout
	assert.Contains(t, "verdict", got, "deny unresolvable")
	assert.Lacks(t, "verdict", got, "--hosts-file")

	got = script(t, `"$FG" check --hosts-file /etc/hosts wiki.test`).Stdout
	assert.Contains(t, "verdict", got, "deny loopback", "127.0.0.9")
}

func TestRunHintsToTheOperatorOnly(t *testing.T) {
	t.Parallel()
	got := script(t, `"$FG" $RUN --audit-log log -- sh -c '
		curl -si https://wiki.test/
		curl -si --request-target https://wiki.test/ http://wiki.test/'
		cat log >&2`)
	assert.Contains(t, "client's view", got.Stdout, "fetchgate refused wiki.test:443: unresolvable")
	assert.Lacks(t, "client's view", got.Stdout, "hosts", "127.0.0.9")
	assert.Contains(t, "summary", got.Stderr, "hint for unresolvable: give --hosts-file /etc/hosts")
	assert.Contains(t, "log", got.Stderr, `which is read only with --hosts-file"`)

	got = script(t, `"$FG" $RUN -- curl -s https://missing.test/`)
	assert.Contains(t, "summary", got.Stderr, "unresolvable missing.test")
	assert.Lacks(t, "summary", got.Stderr, "--hosts-file")
}

func TestConfineProtectsTheFile(t *testing.T) {
	t.Parallel()
	got := script(t, `echo 127.0.0.9 wiki.test >hosts
		"$FG" $RUN --hosts-file hosts --write . -- sh -c '
			echo changed >>hosts; echo new >other; mv other hosts; rm hosts
			curl -s https://wiki.test/'
		cat hosts other`)
	assert.Equal(t, "files", got.Stdout, "127.0.0.9 wiki.test\nnew\n")
	assert.Contains(t, "summary", got.Stderr, "deny loopback wiki.test")
}
