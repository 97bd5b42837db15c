package agents

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"text/template"
)

// Facts are what a template knows of a run. Templates are those of text/template, with the
// functions quote, last and installed.
type Facts struct {
	Home string // the command's home folder
	Dir  string // the real path of the working folder
	// Placeholders has those of the keys that are set, by the key's variable.
	Placeholders map[string]string
}

var functions = template.FuncMap{"quote": quote, "last": last, "installed": installed}

// Key returns the placeholder of the first of these keys that is set, or "".
func (f Facts) Key(variables ...string) string {
	for _, name := range variables {
		if placeholder := f.Placeholders[name]; placeholder != "" {
			return placeholder
		}
	}
	return ""
}

// GrantAdvice is for the file in which an agent finds its user's instructions. A refusal says
// the same, but the agents' tools do not pass that on to the model.
func (Facts) GrantAdvice() string {
	return "fetchgate limits the network here to the hosts that the user has allowed. If a host that you need is " +
		"refused, do not look for a way round. Tell the user, who can run `fetchgate allow HOST` in another terminal.\n"
}

// Fill fills in each of the templates, which are an agent's Variables or Files.
func (f Facts) Fill(templates map[string]string) (map[string]string, error) {
	filled := map[string]string{}
	for name, text := range templates {
		var out strings.Builder
		t, err := template.New(name).Funcs(functions).Parse(text)
		if err == nil {
			err = t.Execute(&out, f)
		}
		if err != nil {
			return nil, fmt.Errorf("the agent's data file: %w", err)
		}
		filled[name] = out.String()
	}
	return filled, nil
}

// quote returns text as a string that JSON and TOML read alike. Only TOML needs DEL escaped.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

// last returns the last n bytes of text.
func last(n int, text string) string { return text[max(0, len(text)-n):] }

// installed reports whether a program is on PATH.
func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
