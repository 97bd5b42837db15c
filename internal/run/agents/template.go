package agents

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// Facts are what a template knows of a run. A template is text with blanks, each written as
// {{NAME}} or {{NAME ARGUMENT}}, and [Facts.value] lists them.
//
// text/template would do, but it keeps the linker from dropping unused methods, which makes the
// binary several megabytes larger.
type Facts struct {
	Home string // the command's home folder
	Dir  string // the real path of the working folder
	// Placeholders has those of the keys that are set, by the key's variable.
	Placeholders map[string]string
}

var blank = regexp.MustCompile(`\{\{[^{}]*\}\}`)

// grantAdvice is for the file in which an agent finds its user's instructions. A refusal says
// the same, but the agents' tools do not pass that on to the model.
const grantAdvice = "fetchgate limits the network here to the hosts that the user has allowed. If a host that you need is " +
	"refused, do not look for a way round. Tell the user, who can run `fetchgate allow HOST` in another terminal.\n"

// keyEndBytes is how much of a key Claude Code keeps, to know it again.
const keyEndBytes = 20

// Fill fills in each of the templates, which are an agent's Variables or Files.
func (f Facts) Fill(templates map[string]string) (filled map[string]string, err error) {
	filled = map[string]string{}
	for name, text := range templates {
		filled[name] = blank.ReplaceAllStringFunc(text, func(written string) string {
			value, known := f.value(strings.Trim(written, "{}"))
			if !known {
				err = fmt.Errorf("the agent's data file: %s has the unknown blank %s", name, written)
			}
			return value
		})
	}
	return filled, err
}

// value returns what goes into a blank.
func (f Facts) value(blank string) (text string, known bool) {
	switch name, argument, _ := strings.Cut(blank, " "); name {
	case "home":
		return f.Home, true
	case "quoted_dir":
		return quote(f.Dir), true
	case "grant_advice":
		return grantAdvice, true
	case "key": // VARIABLE...
		return f.key(argument), true
	case "key_end": // VARIABLE...
		key := f.key(argument)
		return key[max(0, len(key)-keyEndBytes):], true
	case "unless_installed": // PROGRAM TEXT
		program, rest, _ := strings.Cut(argument, " ")
		if _, err := exec.LookPath(program); err == nil {
			return "", true
		}
		return rest, true
	}
	return "", false
}

// key returns the placeholder of the first of these variables that is set, or "".
func (f Facts) key(variables string) string {
	for name := range strings.FieldsSeq(variables) {
		if placeholder := f.Placeholders[name]; placeholder != "" {
			return placeholder
		}
	}
	return ""
}

// quote returns text as a string that JSON and TOML read alike. Only TOML needs DEL escaped.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
