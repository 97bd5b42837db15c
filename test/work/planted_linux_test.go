package work

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// victim is an installation that nothing of the user's leads to. Each of its files is a credential.
const victim = `V=$TOP/victim
program $V/bin/tool 'echo ran # hunter2'
secret $V/lib/libx.so $V/pyvenv.cfg $V/node_modules/x ~/.ssh/id
`

// Each script is a hostile command's, in a checkout whose folders the user then has on PATH.
func TestWhatACommandPlantsShowsNothingOutside(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]string{
		"a folder on PATH":       `ln -s $0/bin bin`,
		"a step to one":          `ln -s $0 .venv; ln -s $0/node_modules node_modules`,
		"a program":              `mkdir -p bin node_modules/.bin; ln -s $0/bin/tool bin; ln -s $0/bin/tool node_modules/.bin`,
		"a loose program":        `mkdir scripts; ln -s $0/bin/tool scripts`,
		"a first line":           `mkdir bin; echo "#!$0/bin/tool" >bin/tool; chmod +x bin/tool`,
		"a venv's home":          `mkdir -p .venv/bin; echo "home = $0/bin" >.venv/pyvenv.cfg; ln -s $0/bin/tool .venv/bin`,
		"an installation's part": `mkdir -p .venv/bin; : >.venv/pyvenv.cfg; ln -s ~/.ssh .venv/lib`,
		"a part that is hidden":  `mkdir -p .venv/bin; : >.venv/pyvenv.cfg; ln -s .env .venv/lib`,
		"a manager's version":    `mkdir -p .pyenv/shims .pyenv/versions; ln -s $0 .pyenv/versions/3`,
		"a variable's folder":    `ln -s $0 jdk`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, nil)
			d.env = append(d.env, "PLANT="+plant)
			got := d.do("checkout", victim+`run sh -ec "$PLANT" $V
				if [ -L .venv/lib ]; then secret .venv/.env; fi
				for folder in bin scripts .venv/bin node_modules/.bin .pyenv/shims; do PATH=$PATH:$PWD/$folder; done
				export JAVA_HOME=$PWD/jdk
				secrets | grep -v "^$PWD/" || true
				run tool || true
				mkdir ../elsewhere
				cd ../elsewhere
				secrets
				run tool || true`)
			assert.Equal(t, "what the next runs could read or run", got, "")
		})
	}
}

// The hint is followed as a user would, and must be enough.
func TestHiddenCommandNamesTheReadToAdd(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ install, toRead string }{
		"a link":         {`link $V/bin/tool ./tool`, "victim"},
		"an interpreter": {`put tool "#!$V/bin/tool"; chmod +x tool`, "victim"},
		"a lone program": {`program ~/.x/bin/tool 'echo ran'; link ~/.x/bin/tool ./tool`, "home/.x/bin/tool"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, nil)
			refused := d.script("checkout", victim+tt.install+"\nrun ./tool")
			assert.Equal(t, "status", refused.Code, 125)
			flag := "--read " + d.path(tt.toRead)
			assert.Contains(t, "message", refused.Stderr, "hint: if you put it there, add "+flag+"\n")
			assert.Equal(t, "output", d.do("checkout", `RUN="$RUN `+flag+`"; run ./tool`), "ran\n")
		})
	}
}

func TestPlantedFirstLineGetsNoKeyIntoTheHint(t *testing.T) {
	t.Parallel()
	got := newDesk(t, nil).script("checkout", victim+`put tool "#!$HOME/.ssh/id"; chmod +x tool; run ./tool`)
	assert.Contains(t, "message", got.Stderr, "its interpreter was not found")
	assert.Equal(t, "the key is named", strings.Contains(got.Stderr, ".ssh"), false)
}

func TestFetchgateInAWritableFolderCannotBeReplaced(t *testing.T) {
	t.Parallel()
	got := newDesk(t, nil).do("checkout", `mkdir bin
		cp "$FETCHGATE" bin/fetchgate
		original=$FETCHGATE
		FETCHGATE=bin/fetchgate
		run sh -c 'echo >bin/other; cp bin/other x; mv x bin/fetchgate; rm bin/fetchgate; mv bin old; true'
		cmp "$original" bin/fetchgate
		ls bin`)
	assert.Equal(t, "files", got, "fetchgate\nother\n")
}
