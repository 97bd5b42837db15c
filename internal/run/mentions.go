package run

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
)

// This file guesses which variables and paths a command needs, from its arguments and its script.
// The guesses only make messages exact, and never open anything.

const (
	maxScriptMiB = 1
	maxMentions  = 2000 // Each path costs a few system calls.
)

// mentions are what a command's text names.
type mentions struct {
	expanded []string // the variables that a shell will expand
	words    []string // whatever could be a variable's name
	paths    []pathMention
}

// A pathMention is a word that could be a path.
type pathMention struct {
	path      string
	isWritten bool
	times     int
}

var (
	shellName   = regexp.MustCompile(`^(ba|da|z|k|a)?sh$`)
	shellScript = regexp.MustCompile(`^#!.*\b(ba|da|z|k|a)?sh\b`)
	interpreter = regexp.MustCompile(`^(python[\d.]*|node|ruby|perl)$`)

	expansion    = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
	capitalsWord = regexp.MustCompile(`\b[A-Z_][A-Z0-9_]+\b`)
	pathOrMark   = regexp.MustCompile("[>=-]?>&?|[;|&\n]|[^\\s;|&()<>'\"`=,]+")
	homeFolder   = regexp.MustCompile(`^(~|\$HOME|\$\{HOME\})/`)
)

// findMentions must be called before the command starts, since that could replace its script.
func findMentions(argv []string, home string) mentions {
	var m mentions
	isShell := false
	awaitsScript := strings.Contains(argv[0], "/")
	var words []string
	for i, arg := range argv {
		text := arg
		if awaitsScript && !strings.HasPrefix(arg, "-") {
			script := readScript(arg)
			if script != "" && (i > 0 || strings.HasPrefix(script, "#!")) {
				text = script
				isShell = isShell || shellScript.MatchString(script)
				awaitsScript = false
			}
		}
		if isShell {
			for _, found := range expansion.FindAllStringSubmatch(text, maxMentions) {
				m.expanded = append(m.expanded, found[1])
			}
		}
		m.words = append(m.words, capitalsWord.FindAllString(text, maxMentions)...)
		if isShell || text != arg {
			words = append(words, pathOrMark.FindAllString(text, maxMentions)...)
		} else if i > 0 {
			words = append(words, argumentWords(arg)...)
		} else {
			words = append(words, filepath.Base(arg))
		}

		name := filepath.Base(arg)
		isShell = isShell || shellName.MatchString(name)
		if !strings.HasPrefix(arg, "-") {
			awaitsScript = shellName.MatchString(name) || interpreter.MatchString(name)
		}
	}
	m.addPaths(words, home)
	return m
}

// usesGitRemote reports whether the command has git talk to another repository.
func (m mentions) usesGitRemote() bool {
	has := func(word string) bool {
		return slices.ContainsFunc(m.paths, func(known pathMention) bool { return known.path == word })
	}
	return has("git") && slices.ContainsFunc([]string{"clone", "fetch", "ls-remote", "pull", "push"}, has)
}

// argumentWords splits --flag=PATH, and finds the paths in a prompt or a line of code.
func argumentWords(arg string) []string {
	if file.Exists(arg) || strings.Contains(arg, "/") && file.Exists(filepath.Dir(arg)) {
		return []string{arg}
	}
	isMark := func(word string) bool { return strings.Contains(word, ">") }
	return slices.DeleteFunc(pathOrMark.FindAllString(arg, maxMentions), isMark)
}

// readScript returns "" for what is no small text file.
func readScript(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxScriptMiB<<20 {
		return ""
	}
	text, err := file.ReadThroughLinks(path, maxScriptMiB)
	if err != nil || slices.Contains(text, 0) {
		return ""
	}
	return string(text)
}

// addPaths tells by the word before a path whether that is written.
func (m *mentions) addPaths(words []string, home string) {
	before := ""
	for _, word := range words[:min(len(words), maxMentions)] {
		path := word
		if start := homeFolder.FindString(word); start != "" {
			path = home + "/" + word[len(start):]
		}
		isFlag := strings.HasPrefix(word, "-")
		if !isFlag && !strings.ContainsAny(path, "$*?>;|&\n") && !strings.Contains(path, "://") {
			m.addPath(path, before)
		}
		if !isFlag || slices.Contains(outputFlags, word) {
			before = word
		}
	}
}

var outputFlags = []string{"-o", "--out", "--output"}

func (m *mentions) addPath(path, before string) {
	// The last test tells curl -o page.html from set -o pipefail.
	isWritten := slices.Contains([]string{">", ">>", "tee", "touch"}, before) ||
		slices.Contains(outputFlags, before) && strings.ContainsAny(path, "./")
	i := slices.IndexFunc(m.paths, func(known pathMention) bool { return known.path == path })
	if i < 0 {
		i = len(m.paths)
		m.paths = append(m.paths, pathMention{path: path})
	}
	m.paths[i].times++
	m.paths[i].isWritten = m.paths[i].isWritten || isWritten
}
