package work

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// Chromium ends at its start if it cannot make its own sandbox.
func TestChromiumLoadsAPageInItsOwnSandbox(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	needSystems(t, "chromium")
	d := newDesk(t, files{"/": `<script>document.write("answer " + 6*7)</script>`}.ServeHTTP)
	d.do("home", "secret .pki/nssdb/key4.db .config/chromium/Default/Cookies")
	// The second start finds a store that the first has changed.
	d.works(`run sh -ec 'for start in first second; do
		echo $start $(chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
			--disable-background-networking --disable-component-update --dump-dom "$0" | grep -o "answer 42")
		done' "$SITE/"`, "first answer 42\nsecond answer 42\n")
}

func TestTmuxRunsASession(t *testing.T) {
	t.Parallel()
	needSystems(t, "tmux")
	newDesk(t, nil).works(`run sh -ec 'tmux new-session -d "git log --format=%s >log; tmux wait-for -S done; cat"
		tmux wait-for done'
		cat log`, "Start")
}

func TestAptTrustsTheRun(t *testing.T) {
	t.Parallel()
	const helper = "/usr/lib/apt/apt-helper"
	rig.Need(t, helper)
	newDesk(t, nil).works("run "+helper+` download-file "$SITE/" "$PWD/page"; cat page`, rig.Greeting)
}

func TestMicromambaSearchesAChannel(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	d := newDesk(t, files{"/kites/noarch/repodata.json": `{"info": {"subdir": "noarch"}, "packages": {
		"plover-4.2-0.tar.bz2": {"name": "plover", "version": "4.2", "build": "0", "build_number": 0}}}`,
	}.ServeHTTP)
	d.transplantProgram(rig.Need(t, "micromamba"), ".local")
	d.do("home", "secret .condarc .mamba/auth/authentication.json")
	d.setPath(".local/bin")
	d.works(`run micromamba search --override-channels --channel "$SITE/kites" plover`, "plover 4.2")
}
