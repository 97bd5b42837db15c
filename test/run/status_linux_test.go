package run

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestExitStatus(t *testing.T) {
	inBothModes(t, testExitStatus)
}

func testExitStatus(t *testing.T, s *workspace) {
	s.write("plain", "exit 7\n", 0o700)
	s.write("closed", "exit 7\n", 0o600)
	s.write("true", "exit 7\n", 0o600)
	s.write("orphan", "#!/no/such/shell\n", 0o700)
	s.write("alien", "\x7fELF\x00\x00\nexit 7\n", 0o700)
	s.env = append(s.env, "PATH="+s.dir+":"+os.Getenv("PATH"))
	for _, tt := range []struct {
		args   string // split at commas
		status int
		says   string
	}{
		{"--,true", 0, ""}, // the first on PATH cannot run
		{"--,false", 1, ""},
		{"--,sh,-c,exit 255", 255, ""},
		{"sh,-c,exit 42,--help", 42, ""},
		{"--,sh,-c,kill -TERM $$", 143, ""},
		{"--,sh,-c,kill -KILL $$", 137, ""},
		{"--,plain", 7, ""},
		{"--,closed", 126, "closed: permission denied"},
		{"--,./closed", 126, "./closed: permission denied"},
		{"--,/", 126, "/: permission denied"},
		{"--,alien", 126, "alien: exec format error"},
		{"--,orphan", 127, "orphan: its interpreter was not found"},
		{"--,no-such-program", 127, "no-such-program: command not found"},
		{"--,./no-such-program", 127, "command not found"},
		{"--,", 127, "command not found"},
		{"--,a\x1b[2J", 127, "[2J: command not found"},
		{"--", 125, "there is no command"},
		{"--no-such-flag,--,true", 125, "unknown flag"},
		{"--sources,no-such.yml,--,true", 125, "no-such.yml"},
		{"--audit-log,no/such/folder,--,true", 125, "no/such/folder"},
	} {
		got := s.run(strings.Split(tt.args, ",")...)
		assert.Equal(t, tt.args+": exit status", got.Code, tt.status)
		if s.modeFlags == nil && tt.says == "" && slices.Contains([]int{1, 7, 42, 255}, tt.status) {
			tt.says = failureLine
		}
		assert.Equal(t, tt.args+": silent", got.Stderr == "", tt.says == "")
		assert.Equal(t, tt.args+": raw escape", strings.Contains(got.Stderr, "\x1b"), false)
		assert.Contains(t, tt.args+": message", got.Stderr, tt.says)
	}
	assert.Equal(t, "with no policy", s.bare(rig.Options{}.RunCmd(t, "--", "true").Argv()...).Code, 2)
	prints(t, s.script(`exec env -u PATH "$@"`, s.wrap("--", "echo", "found")...), "found\n")

	s.write("policy.yml", "version: 1\nalow: []\n", 0o600)
	got := s.run("--", "true")
	assert.Equal(t, "with a bad policy", got.Code, 125)
	assert.Contains(t, "message", got.Stderr, "policy.yml:2")
}

func TestStandardStreams(t *testing.T) {
	inBothModes(t, testStandardStreams)
}

func testStandardStreams(t *testing.T, s *workspace) {
	c := s.cmd(s.wrap("--", "sh", "-c", `cat; printf '[%s]' "$@" >&2`, "sh", "", "a b", "--")...)
	c.Stdin = strings.Repeat("\x00\xff\r\n", 1<<16)
	got := rig.Run(t, c)
	assert.Equal(t, "the output is the input", got.Stdout == c.Stdin, true)
	assert.Equal(t, "standard error", got.Stderr, "[][a b][--]")

	got = s.script(`{ "$@"; echo $? >&2; } | head -n 1`, s.wrap("--", "yes")...)
	assert.Equal(t, "with a reader that leaves", got, rig.Result{Stdout: "y\n", Stderr: "141\n"})
}

func TestWhereNamespacesAreRefused(t *testing.T) {
	t.Parallel()
	for fix, limit := range map[string]string{
		"--security-opt seccomp=unconfined":   "",
		"sysctl -w user.max_user_namespaces=": "max_user_namespaces",
		"sysctl -w user.max_net_namespaces=":  "max_net_namespaces",
	} {
		t.Run(fix, func(t *testing.T) {
			t.Parallel()
			s := newWorkspace(t)
			refusing := []string{s.probe, "no-unshare"}
			if limit != "" { // each user namespace has its own
				refusing = []string{s.probe, "namespace", "0", "/bin/sh", "-ec", `echo 0 >/proc/sys/user/$0; exec "$@"`, limit}
			}
			got := s.bare(append(refusing, s.wrap("--", "echo", "ran")...)...)
			assert.Equal(t, "exit status", got.Code, 125)
			assert.Equal(t, "output", got.Stdout, "")
			assert.Contains(t, "message", got.Stderr, "cannot isolate", fix, "--no-isolate")

			got = s.bare(append(refusing, s.wrap("--no-isolate", "--", s.need("curl"), "-sS", s.URL("/"))...)...)
			assert.Equal(t, "exit status with --no-isolate", got.Code, 0)
			assert.Equal(t, "page", got.Stdout, rig.Greeting)
			assert.Contains(t, "warning", got.Stderr, "warning: with --no-isolate the command is not confined")
		})
	}
}

// Without a namespace, loopback is the machine's, so it gets no exemption.
func TestNoIsolateSendsLoopbackToTheProxy(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	canary := rig.NewCanary(t, "127.0.0.1:0", nil)
	assert.Contains(t, "summary", s.run("--no-isolate", "--", s.need("curl"), "-sm5", "https://"+canary.Addr).Stderr, "deny loopback")
	canary.WantNoConnection(t)
}
