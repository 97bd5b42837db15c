package docs

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

var (
	helpFlag    = regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[a-z-]+)`)
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+) `)
	anyFlag     = regexp.MustCompile(`--[a-z][a-z-]*`)
	flagRow     = regexp.MustCompile("(?m)^\\| `--[^|]*")
)

func TestFlags(t *testing.T) {
	defined := map[string]string{}
	collectFlags(t, defined, "fetchgate")
	collectFlags(t, defined, "build-backlog")

	var text strings.Builder
	for _, p := range pages(t) {
		text.WriteString(p.prose)
		for _, b := range p.blocks {
			text.WriteString(b.text)
		}
	}
	documented := map[string]bool{}
	for _, flag := range anyFlag.FindAllString(text.String(), -1) {
		documented[flag] = true
	}
	for flag, command := range defined {
		if !documented[flag] {
			t.Errorf("no page has %s of %s", flag, command)
		}
	}
	for _, flag := range anyFlag.FindAllString(strings.Join(flagRow.FindAllString(text.String(), -1), " "), -1) {
		if defined[flag] == "" {
			t.Errorf("a table has %s, which no command takes", flag)
		}
	}
}

// collectFlags maps each flag of a command, and of those below it, to one that takes it.
func collectFlags(t *testing.T, into map[string]string, command string) {
	t.Helper()
	words := strings.Fields(command + " --help")
	out, err := exec.Command(rig.Binary(t, words[0]), words[1:]...).Output() // rig.Run would log each page on a failure
	assert.Must(t, err)
	help := string(out)
	for _, m := range helpFlag.FindAllStringSubmatch(help, -1) {
		into[m[1]] = command
	}
	_, list, _ := strings.Cut(help, "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for _, m := range helpCommand.FindAllStringSubmatch(list, -1) {
		collectFlags(t, into, command+" "+m[1])
	}
}
