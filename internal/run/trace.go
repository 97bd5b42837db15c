package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// This file tells the user which file or variable a command may lack because of run.

// maxClues is how many exact clues one line gives.
const maxClues = 4

// A clue is something that the command lacks, and the flag that gives it.
type clue struct{ lack, flag string }

func joinClues(clues []clue) string {
	var parts []string
	for _, c := range clues {
		parts = append(parts, c.lack+" ("+c.flag+")")
	}
	return strings.Join(parts, "; ")
}

// A tracer holds what a command names against what it is given.
type tracer struct {
	mentions mentions
	withheld withheldVariables
	plan     *mounts.Plan // nil without confinement
}

// warnOfSilentLosses names what could go wrong with no failure to show for it: a variable that
// a shell would expand to nothing, and output that would be thrown away.
func (t tracer) warnOfSilentLosses(say safetext.Printer) {
	if clues := t.withheld.among(t.mentions.expanded); len(clues) > 0 {
		say("warning: the command gets only the usual variables, so %s", joinClues(clues[:min(len(clues), maxClues)]))
	}
	if t.plan == nil {
		return
	}
	// A file that is named twice is probably read again, and so meant to be temporary.
	i := slices.IndexFunc(t.mentions.paths, func(m pathMention) bool {
		return m.isWritten && m.times == 1 && !isKernels(m.path) &&
			file.IsFolder(filepath.Dir(m.path)) && t.plan.MountOver(m.path).Kind == mounts.Private
	})
	if i >= 0 {
		say("warning: the command's home and temporary folders are private, so what it writes to %s "+
			"is thrown away (--write %[1]s)", safetext.ShellWord(t.mentions.paths[i].path))
	}
}

// explain says one line after a failure that run may have caused. proxyStopped says that the
// proxy has stopped something, which is then the likelier cause.
func (t tracer) explain(status int, proxyStopped bool, say safetext.Printer) {
	// The stage speaks of its own failures. A 32-bit program dies of SIGSYS, whatever it is given.
	signal := syscall.Signal(status - 128)
	if status == 0 || status == sandbox.OwnFailure || wasStopped(status) ||
		signal == syscall.SIGPIPE || signal == syscall.SIGSYS {
		return
	}
	clues := slices.Concat(t.pathClues(), t.withheld.among(slices.Concat(t.mentions.expanded, t.mentions.words)))
	clues = clues[:min(len(clues), maxClues)]
	// The stage or a shell has named a program that cannot be run, which is mostly a typing error.
	if len(clues) == 0 && !proxyStopped && status != sandbox.NotExecutable && status != sandbox.NotFound {
		clues = slices.Concat(t.fileOverview(), t.withheld.overview())
	}
	cause := "as it is confined"
	if t.plan == nil {
		cause = "as it lacks a variable"
	}
	if len(clues) > 0 {
		say("the command failed, perhaps %s: %s", cause, joinClues(clues))
	}
}

func (t tracer) pathClues() []clue {
	if t.plan == nil {
		return nil
	}
	var clues []clue
	for _, m := range t.mentions.paths {
		path := safetext.ShellWord(m.path)
		folder := filepath.Dir(m.path)
		switch {
		case isKernels(m.path):
		case m.isWritten && t.isProtected(m.path):
			clues = append(clues, clue{path + " is protected", "--write " + path})
		case m.isWritten && t.isHidden(folder):
			clues = append(clues, clue{safetext.ShellWord(folder) + " is hidden", "--write " + path})
		case m.isWritten:
			if file.IsFolder(folder) && !t.plan.Writes(m.path) && t.plan.MountOver(m.path).Kind != mounts.Private {
				clues = append(clues, clue{path + " is read-only", "--write " + path})
			}
		case t.isHidden(m.path):
			clues = append(clues, clue{path + " is hidden", "--read " + path})
		}
	}
	return clues
}

// isProtected reports whether path is a setting that stays read-only inside --write.
func (t tracer) isProtected(path string) bool {
	r, err := safepath.Resolve(path)
	holdsIt := func(protected string) bool { return safepath.Within(r.Real, protected) }
	return err == nil && slices.ContainsFunc(t.plan.Protected, holdsIt)
}

// isHidden reports whether path exists outside, and not for the command. A folder that holds
// a mount is there for both, however little it shows.
func (t tracer) isHidden(path string) bool {
	r, err := safepath.Resolve(path)
	if err != nil || !file.Exists(path) || t.plan.Shows(path) {
		return false
	}
	isBelow := func(m mounts.Mount) bool { return safepath.Within(m.Path, r.Real) }
	return slices.Contains(t.plan.Hidden, r.Real) || r.Real != t.plan.Dir && !slices.ContainsFunc(t.plan.Mounts, isBelow)
}

// isKernels reports whether path lies in a folder that no flag changes.
func isKernels(path string) bool {
	return slices.ContainsFunc([]string{"/dev", "/proc", "/sys"}, func(dir string) bool { return safepath.Within(path, dir) })
}

// fileOverview says what any command lacks under this plan.
func (t tracer) fileOverview() []clue {
	p := t.plan
	if p == nil {
		return nil
	}
	clues := t.mistakenFiles()
	if t.mentions.usesGitRemote() {
		clues = append(clues, clue{
			"git has neither ssh nor your logins", "--secret NAME@HOST, and the URL https://x:$NAME@HOST/PATH",
		})
	}
	switch {
	case !p.Shows(p.Dir):
		clues = append(clues, clue{"the working folder is empty", "start in a project's folder"})
	case !p.Writes(p.Dir):
		clues = append(clues, clue{"the working folder is read-only", "--write ."})
	case p.ClosedRepository != "":
		clues = append(clues, clue{"the git repository is read-only", "--write " + t.spell(p.ClosedRepository)})
	}
	// Only a privileged overlay can rename a folder that it has not made.
	if p.MountOver(p.Dir).Kind == mounts.Scratch {
		clues = append(clues, clue{"--scratch keeps git mv from moving a folder", "use mv and git add"})
	}
	clues = append(clues, t.listed(p.Hidden, "hidden", "--read")...)
	clues = append(clues, t.listed(p.Protected, "protected", "--write")...)
	return append(clues, clue{"your other files are hidden", "--read PATH"})
}

// mistakenFiles names each file that --write has probably made where a folder was meant.
func (t tracer) mistakenFiles() (clues []clue) {
	for _, m := range t.plan.Mounts {
		if m.Kind != mounts.Writable || m.Source != "" || filepath.Ext(m.Path) != "" {
			continue
		}
		if info, err := os.Lstat(m.Path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			name := t.spell(m.Path)
			clues = append(clues, clue{name + " is an empty file", "for a folder, remove it and give --write " + name + "/"})
		}
	}
	return clues
}

// listed names the first few of paths.
func (t tracer) listed(paths []string, state, flag string) []clue {
	const maxNamedPaths = 3
	var names []string
	for _, path := range paths {
		names = append(names, t.spell(path))
	}
	switch len(names) {
	case 0:
		return nil
	case 1:
		return []clue{{names[0] + " is " + state, flag + " " + names[0]}}
	}
	return []clue{{someOf(names, maxNamedPaths) + " are " + state, flag + " PATH"}}
}

// spell returns a real path as the user would type it in the working folder.
func (t tracer) spell(path string) string {
	return safetext.ShellWord(strings.TrimPrefix(path, t.plan.Dir+"/"))
}
