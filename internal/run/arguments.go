package run

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// This file looks for credentials in command lines, which /proc shows to other processes.

// checkArguments refuses a command line that holds a value, since any process can read it.
func (h Secrets) checkArguments(args []string) error {
	for i, arg := range args {
		if found := h.findIn(arg); len(found) > 0 {
			err := fmt.Errorf("%s has its value in argument %d, which /proc shows to other processes", found[0].what, i+1)
			return hint.Add(err, "write the placeholder there, or let the command expand the variable, "+
				`as in: sh -c 'tool --token "$NAME"'`)
		}
	}
	return nil
}

// CheckSecretFlags looks for values in a command line that has not been parsed. It comes
// before the messages about flags and the policy, which quote what was typed.
func CheckSecretFlags(args []string) error {
	var named Secrets
	for i, arg := range args {
		if arg == "--" {
			break
		}
		flag, text, joined := strings.Cut(arg, "=")
		if flag == "-secret" {
			return hint.New("-secret needs two dashes", "write --secret NAME@HOST")
		}
		if flag != "--secret" {
			continue
		}
		if !joined && i+1 < len(args) {
			text = args[i+1]
		}
		name, _, _ := strings.Cut(text, "@")
		if isExpandedVariable(name) {
			return hint.New("--secret: the name is the value of a variable",
				"write the name without $, as in GH_TOKEN@api.github.com")
		}
		s := policy.Secret{Name: name, Position: "--secret"}
		for _, value := range valuesOf(s) {
			named.own = append(named.own, heldSecret{Secret: s, value: value})
		}
	}
	return named.checkArguments(args)
}

// isExpandedVariable reports whether name looks like what a shell makes of $NAME. Going
// on would show that value to the command, or in a message.
func isExpandedVariable(name string) bool {
	_, isSet := os.LookupEnv(name)
	onlyCapitals := strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
	if isSet || onlyCapitals || len(name) < minSecretBytes {
		return false
	}
	return slices.ContainsFunc(os.Environ(), func(variable string) bool {
		_, value, _ := strings.Cut(variable, "=")
		return strings.TrimSpace(value) == name
	})
}

// warnOfVisibleCredentials names the copies that fetchgate cannot hide, such as those that
// a caller like "sh -c" or sudo shows in /proc. A confined command sees no other process.
func (o Options) warnOfVisibleCredentials(secrets Secrets) {
	login := parentLogin(o.Proxy.Upstream)
	if o.Confine || !secrets.inUse() && len(login) == 0 {
		return
	}
	arguments := strings.Join(ancestorArguments(), "\x00")
	for _, found := range secrets.findIn(arguments) {
		o.Say("warning: %s has its value in the arguments of a process that started "+
			"fetchgate, where the command can read it; export the variable instead", found.what)
	}
	if o.Sandbox.NoIsolate && len(login) > 0 {
		o.Say("warning: with --no-isolate the command can read the parent proxy's login " +
			"from other processes")
	}
	if len(findCopies(arguments, login)) > 0 {
		o.Say("warning: the parent proxy's login is in the arguments of a process that started " +
			"fetchgate, where the command can read it; export FETCHGATE_UPSTREAM_PROXY instead")
	}
}

var parentLine = regexp.MustCompile(`(?m)^PPid:\s*(\d+)$`)

// ancestorArguments returns the command lines of the processes that started this one,
// which a command can read too. Without /proc it returns none.
func ancestorArguments() (lines []string) {
	for pid := strconv.Itoa(os.Getppid()); pid != "0"; {
		// A process that cannot be read here is hidden from the command as well.
		line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		lines = append(lines, string(line))
		parent := parentLine.FindSubmatch(status)
		if parent == nil {
			break
		}
		pid = string(parent[1])
	}
	return lines
}
