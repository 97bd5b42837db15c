package run

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// withheldVariables are those that --env would give the command. Only their names are kept.
type withheldVariables struct {
	whole  []string
	logins []string // The command has the rest of these.
}

// maxNameBytes keeps a message short.
const maxNameBytes = 64

var (
	// plainName is safe to print, and to paste into a shell.
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	keyName   = regexp.MustCompile(`(?i)token|secret|passw|credential|(^|_|api)(key|pat|auth)($|_)`)
)

// sessionNames matches what shells and desktops set by themselves. Few programs miss those,
// and they would crowd the user's own out of a short list. Only a failure needs it compiled.
const sessionNames = `^(_.*|SHLVL|OLDPWD|HOSTNAME|PS\d|MAIL|MOTD_SHOWN|LESS\w+|DISPLAY|XAUTHORITY|` +
	`(FETCHGATE|XDG|SSH|DBUS|GNOME|KDE|GTK|QT|GDM|WAYLAND|VTE|VSCODE|SYSTEMD|SUDO|DESKTOP|SESSION|HIST|TMUX)\w*)$`

// findWithheld compares what a command could have been given with what it gets. untrimmed is
// the latter before its logins were taken out.
func findWithheld(cleaned, untrimmed, given Env) withheldVariables {
	var w withheldVariables
	for _, name := range slices.Sorted(maps.Keys(cleaned)) {
		switch {
		case len(name) > maxNameBytes, !plainName.MatchString(name):
		case cleaned[name] == "", slices.Contains([]string{"_", "SHLVL", "OLDPWD"}, name):
		case !given.has(name):
			w.whole = append(w.whole, name)
		case given[name] != untrimmed[name]:
			w.logins = append(w.logins, name)
		}
	}
	return w
}

// among returns a clue for each of names that is withheld.
func (w withheldVariables) among(names []string) []clue {
	var clues []clue
	for _, name := range w.whole {
		if !slices.Contains(names, name) {
			continue
		}
		flag := "--env " + name
		if keyName.MatchString(name) {
			flag = "--secret " + name + "@HOST, or --env " + name + " to hand over its value"
		}
		clues = append(clues, clue{"$" + name + " is withheld", flag})
	}
	return clues
}

// overview names the first few that are withheld.
func (w withheldVariables) overview() []clue {
	var clues []clue
	if len(w.logins) > 0 {
		clues = append(clues, clue{"logins are taken out of " + someOf(w.logins, maxNamedVariables), "--env NAME"})
	}
	isSessions := regexp.MustCompile(sessionNames).MatchString
	if names := slices.DeleteFunc(slices.Clone(w.whole), isSessions); len(names) > 0 {
		flag := "--env NAME"
		if slices.ContainsFunc(names, keyName.MatchString) {
			flag += ", or --secret NAME@HOST for a key"
		}
		clues = append(clues, clue{"it does not get " + someOf(names, maxNamedVariables), flag})
	}
	return clues
}

const maxNamedVariables = 8

// someOf lists the first n items, and counts the rest.
func someOf(items []string, n int) string {
	if len(items) <= n {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:n], ", "), len(items)-n)
}
