package trust

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Node has its roots compiled in, and uv and Python's certifi bring their own, so they learn of
// the CA only from a variable. An MCP client starts its servers with little more than HOME and
// PATH. So a confined command finds a launcher under those programs' names, which puts the
// variables back and becomes the program. It is fetchgate's own binary, since a shell would
// drop each variable whose name it cannot spell.

const (
	ownFolder = "/.fetchgate"
	// LauncherFolder comes first on a confined command's PATH.
	LauncherFolder = ownFolder + "/bin"
	// LauncherSettings is where the command has the file that [Installation.Launchers] writes.
	LauncherSettings = ownFolder + "/launchers.json"
	// npmShell starts npm's scripts and the programs of npx. It serves where a version manager
	// has put its Node before LauncherFolder.
	npmShell = ownFolder + "/sh"
)

var (
	nodeVariables   = []string{"NODE_EXTRA_CA_CERTS"}
	pythonVariables = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}
)

// launchedVariables has the variables that each launcher puts back. Python itself has no
// launcher, since builds store the path at which they found it.
var launchedVariables = map[string][]string{
	LauncherFolder + "/node": nodeVariables,
	LauncherFolder + "/uv":   pythonVariables,
	LauncherFolder + "/uvx":  pythonVariables,
	npmShell:                 nodeVariables,
}

// A launcher's settings are those of one name.
type launcher struct {
	Program string // what the name meant when the run started
	Vars    map[string]string
}

// Launchers returns the paths at which the command is to have fetchgate's binary, and the file
// for [LauncherSettings]. lookUp returns the command's program of a name, or "" if it has none.
func (t *Installation) Launchers(lookUp func(name string) string) (paths []string, settings string, err error) {
	launchers := map[string]launcher{}
	for path, variables := range launchedVariables {
		l := launcher{Program: lookUp(filepath.Base(path)), Vars: map[string]string{}}
		if l.Program == "" || path == npmShell && lookUp("npm") == "" {
			continue
		}
		for _, name := range variables {
			l.Vars[name] = t.Vars[name]
		}
		launchers[path] = l
		paths = append(paths, path)
	}
	text, _ := json.Marshal(launchers) // Strings cannot fail.
	settings = filepath.Join(t.options.Dir, filepath.Base(LauncherSettings))
	return paths, settings, os.WriteFile(settings, text, 0o644)
}

// Npmrc returns the .npmrc for a home folder in which npm has lost its variables, or nil if
// there is no npm among the paths of [Installation.Launchers].
func (t *Installation) Npmrc(launchers []string) []byte {
	if !slices.Contains(launchers, npmShell) {
		return nil
	}
	// In a new home, npm would ask its registry for updates at every run, and be refused.
	text := fmt.Appendf(nil, "script-shell=%s\nupdate-notifier=false\n", npmShell)
	if roots := t.Vars["npm_config_cafile"]; roots != "" {
		quoted, _ := json.Marshal(roots) // A string cannot fail.
		text = fmt.Appendf(text, "cafile=%s\n", quoted)
	}
	return text
}

// Launch must come early in main. In a launcher it does not return.
func Launch() {
	self, _ := os.Executable() // Without it, this is taken for fetchgate itself.
	if launchedVariables[self] == nil {
		return
	}
	fmt.Fprintf(os.Stderr, "fetchgate: cannot start %s: %v\n", filepath.Base(self), launch(self))
	os.Exit(127) // A shell gives this for a program that it cannot find.
}

// launch returns only if it fails.
func launch(self string) error {
	text, err := os.ReadFile(LauncherSettings)
	if err != nil {
		return err
	}
	var launchers map[string]launcher
	if err := json.Unmarshal(text, &launchers); err != nil {
		return err
	}
	for name, value := range launchers[self].Vars {
		if _, isSet := os.LookupEnv(name); !isSet {
			_ = os.Setenv(name, value) // The name is one of ours.
		}
	}
	program := nextProgram(self, launchers[self].Program)
	if searchesPath(program) {
		leavePath()
	}
	if os.Args[0] == self {
		os.Args[0] = filepath.Base(self) // A program may look for its files beside this path.
	}
	return syscall.Exec(program, os.Args, os.Environ())
}

// nextProgram returns what PATH would give but for the launcher, so that "nvm use" holds.
// Where the launcher was not found on PATH, or PATH has nothing else, that is first.
func nextProgram(self, first string) string {
	folders := filepath.SplitList(os.Getenv("PATH"))
	own := slices.Index(folders, filepath.Dir(self))
	if own < 0 {
		return first
	}
	for _, folder := range folders[own:] {
		path, _ := filepath.Abs(filepath.Join(folder, filepath.Base(self))) // If that fails, so does LookPath.
		if _, err := exec.LookPath(path); err == nil && !isSameFile(path, self) {
			return path
		}
	}
	return first
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// searchesPath reports whether a program is a script or a version manager's shim. One of those
// may look for the system's program on PATH, and would start the launcher again without end.
func searchesPath(program string) bool {
	if filepath.Base(filepath.Dir(program)) == "shims" {
		return true
	}
	opened, err := os.Open(program)
	if err != nil {
		return false
	}
	defer opened.Close()
	start := make([]byte, 2)
	_, _ = opened.Read(start) // What cannot be read is no script.
	return string(start) == "#!"
}

// leavePath takes the launchers off PATH.
func leavePath() {
	path, isSet := os.LookupEnv("PATH")
	if isSet {
		folders := slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool { return folder == LauncherFolder })
		_ = os.Setenv("PATH", strings.Join(folders, string(filepath.ListSeparator))) // It was valid before.
	}
}
