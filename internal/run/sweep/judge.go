package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A verdict is on an entry that is new or has changed. The zero value leaves it alone.
type verdict struct {
	danger string // completes "FILE, which ..."
	rest   []byte // is to take its place, if not nil
}

var (
	// execLine takes the blanks that git skips before a step.
	execLine = regexp.MustCompile(`(?m)^[ \t\r]*(exec|x)\b`)
	// plainOptions name no strategy but git's own, and no file.
	plainOptions = regexp.MustCompile(`^(\s|\[options\]|(strategy = )?(ort|recursive|resolve|octopus|ours|subtree)\n` +
		`|(no-commit|edit|allow-[a-z-]+|[a-z]+-redundant-commits|signoff|record-origin|mainline|strategy-option|` +
		`default-msg-cleanup) = [\w=-]+\n|'(-[pC]\d+|--whitespace=[a-z-]+|--ignore-[a-z-]+|--reject|-q)')*$`)
)

func unlessHarmless(isHarmless bool, danger string) verdict {
	if isHarmless {
		return verdict{}
	}
	return verdict{danger: danger}
}

// judge is given only entries that have a role, and are not the user's.
func (s *sweeper) judge(f *folder, e entry, r role) verdict {
	switch r {
	case setting:
		return unlessHarmless(s.isCopy(f, e) || s.hasNoHookToObeyIt(f, e), "a program could have obeyed unasked")
	case link:
		// Only at the top of a git folder does a link like a hold's lead to a file that is judged too.
		isAtTop := f.isGit || slices.Contains(s.Held, f.path)
		return unlessHarmless(isAtTop && git.IsHoldLink(e.name, f.readLink(e.name)), "git would have followed")
	case gitIndex:
		return s.putOffIndex(f, e)
	}
	text, isReadable := f.read(e.name)
	if !isReadable || len(f.path) > maxPathBytes {
		return verdict{danger: "git would have used, but is no small and readable file"}
	}
	if f.hasOtherNames(e.name) {
		return verdict{danger: "git would have used, but could be changed through a hard link"}
	}
	switch r {
	case config, submodules:
		return s.judgeConfig(f, text)
	case hook:
		return unlessHarmless(git.IsLFSHook(text), "git would have run")
	case todo:
		if execLine.Match(text) {
			return verdict{"had commands for git rebase to run", execLine.ReplaceAll(text, []byte("# $1"))}
		}
		return verdict{}
	case options:
		return unlessHarmless(plainOptions.Match(text), "had options that could make git run or write something")
	case conflicts:
		return unlessHarmless(len(text) == 0, "named files for git rerere to copy into the repository")
	default:
		return unlessHarmless(s.leadsWithin(f, r, text), "would have led git elsewhere")
	}
}

// listed names a few things in a message.
func listed(names []string) string {
	const most, nameBytes = 6, 80
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var shown []string
	for _, name := range names[:min(most, len(names))] {
		shown = append(shown, safetext.Cut(git.WithoutURLLogins(name), nameBytes))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
