package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func versionLine(command, version string) string {
	return fmt.Sprintf("%s version %s (%s %s/%s)", command, version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func TestVersion(t *testing.T) {
	for _, c := range [][2]string{{"fetchgate", "version"}, {"fetchgate", "--version"}, {"build-backlog", "--version"}} {
		got := rig.Run(t, rig.Cmd{Path: rig.Binary(t, c[0]), Args: c[1:]})
		assert.Equal(t, c[0]+" "+c[1], got, rig.Result{Stdout: versionLine(c[0], "devel") + "\n"})
	}
}

func TestCompletionScripts(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		r := rig.Fetchgate(t, "completion", shell)
		assert.Equal(t, "exit status", r.Code, 0)
		assert.Contains(t, "the script", r.Stdout, "# "+shell+" completion", "fetchgate")
	}
}

func TestBashCompletes(t *testing.T) {
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		rig.Unavailable(t, "bash-completion is not installed")
	}
	const script = `source ` + library + `; source <(fetchgate completion bash)
		COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		__start_fetchgate; echo "${COMPREPLY[@]}"`
	path := "PATH=" + filepath.Dir(rig.Binary(t, "fetchgate")) + ":" + os.Getenv("PATH")
	for typed, want := range map[string]string{
		"fetchgate ver": "version\n", "fetchgate serve --admin": "--admin-listen\n", "fetchgate audit --format m": "markdown\n",
		"fetchgate audit --reason meta": "metadata\n", "fetchgate audit --fail-on an": "any\n",
	} {
		r := rig.Run(t, rig.Cmd{Path: rig.Need(t, "bash"), Args: []string{"-c", script, "bash", typed}, Env: []string{path}})
		assert.Equal(t, typed, r.Stdout, want)
	}
}
