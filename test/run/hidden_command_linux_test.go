package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// The hint is followed as a user would, and must be enough.
func TestHiddenCommandNamesTheReadToAdd(t *testing.T) {
	t.Parallel()
	const nvm = ".nvm/versions/node/v24.0.0"
	const npmPackage = `mkdir -p ../lib/node_modules/tool
		ln -s ../lib/node_modules/tool/cli tool
		echo 'echo ran' >../lib/node_modules/tool/part
		echo '. "$(dirname "$(realpath "$0")")/part"' >tool`
	const nodeScript = `cp /bin/sh node; printf '#!/usr/bin/env node\necho ran\n' >`
	for name, tt := range map[string]struct {
		bin     string // on PATH, in the home folder
		install string // runs in bin
		reads   string
	}{
		"a package under nvm":         {nvm + "/bin", npmPackage, nvm},
		"only the interpreter":        {nvm + "/bin", nodeScript + "~/../tool", nvm},
		"a program beside a login":    {".docker/bin", `echo 'echo ran' >tool`, ".docker/bin/tool"},
		"a program in the home's bin": {"bin", `echo 'echo ran' >tool`, "bin/tool"},
		"a package under .local": {
			".local/bin", npmPackage, ".local/bin/tool .local/lib/node_modules",
		},
		"a shim": {
			".pyenv/shims", `echo 'echo ran' >../real; echo '. ~/.pyenv/real' >tool`, ".pyenv",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newWorkspace(t).inConfinedMode()
			bin := filepath.Join(s.path("home"), tt.bin)
			install := `mkdir -p "$0"; cd "$0"; ` + tt.install + "; chmod -R u+x ~/.."
			prints(t, s.bare("/bin/sh", "-ec", install, bin), "")
			s.env = append(s.env, "PATH="+s.dir+":"+bin+":"+os.Getenv("PATH"))
			var flags []string
			for path := range strings.FieldsSeq(tt.reads) {
				flags = append(flags, "--read", filepath.Join(s.path("home"), path))
			}

			got := s.run("--", "tool")
			assert.Equal(t, "exit status", got.Code, 125)
			assert.Contains(t, "message", got.Stderr, "hint: add "+strings.Join(flags, " ")+"\n")
			prints(t, s.run(append(flags, "--", "tool")...), "ran\n")
		})
	}
}
