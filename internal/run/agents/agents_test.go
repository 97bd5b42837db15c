package agents

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const oddFolder = "/site/a\"b'c\\d\ne\x7f{{home}}<é😀>"

func TestDataFiles(t *testing.T) {
	for _, name := range Names() {
		t.Run(name, func(t *testing.T) {
			a, err := Named(name)
			assert.Must(t, err)
			assert.Equal(t, "it has a command and advice", len(a.Command) > 0 && a.Install != "", true)
			checkKeys(t, a)
			checkTemplates(t, a)
			checkPaths(t, a)
		})
	}
}

// checkKeys holds that each key alone goes only to hosts whose API is read, and that any other
// host can only be read.
func checkKeys(t *testing.T, a *Agent) {
	isAdvised := func(key string) bool { return strings.Contains(a.MissingKey, key) }
	for _, provider := range a.Providers {
		assert.Equal(t, "the advice names a key of each provider", slices.ContainsFunc(provider.Keys, isAdvised), true)
	}
	for _, key := range a.Keys() {
		p, err := policy.Load(policy.Config{Agent: a.Rules(func(name string) bool { return name == key })})
		assert.Must(t, err)
		assert.Equal(t, "warnings", strings.Join(p.Warnings(), "\n"), "")
		secrets := p.Secrets("")
		if len(secrets) != 1 || secrets[0].Name != key {
			t.Fatalf("with %s, the secrets are %v", key, secrets)
		}
		for _, host := range p.Hosts("") {
			if slices.Contains(secrets[0].Hosts, host.Pattern) {
				assert.Equal(t, "the APIs of "+host.Pattern, len(host.APIs), 1)
			} else {
				assert.Equal(t, host.Pattern+" can only be read", host.OnlyReads, true)
			}
		}
	}
}

func checkTemplates(t *testing.T, a *Agent) {
	facts := Facts{Home: oddFolder, Dir: oddFolder, Placeholders: map[string]string{a.Keys()[0]: "placeholder"}}
	_, err := facts.Fill(a.Variables)
	assert.Must(t, err)
	files, err := facts.Fill(a.Files)
	assert.Must(t, err)
	for path, content := range files {
		assert.Lacks(t, path, content, `a"b`)
		if filepath.Ext(path) == ".json" && !json.Valid([]byte(content)) {
			t.Errorf("%s is not JSON:\n%s", path, content)
		}
	}
}

// checkPaths holds that nothing lies in a kept folder, where a command could put a link in its place.
func checkPaths(t *testing.T, a *Agent) {
	for _, path := range slices.AppendSeq(slices.Clone(a.History), maps.Keys(a.Files)) {
		assert.Equal(t, path+" is below the home", filepath.IsLocal(path), true)
		for _, kept := range a.History {
			isInside := path != kept && strings.HasSuffix(kept, "/") && strings.HasPrefix(path, kept)
			assert.Equal(t, path+" is inside "+kept, isInside, false)
		}
	}
}

func TestQuoteKeepsText(t *testing.T) {
	quoted := quote(oddFolder)
	var text string
	assert.Must(t, json.Unmarshal([]byte(quoted), &text))
	assert.Equal(t, "the text", text, oddFolder)
	// TOML takes no control character as it is, and no escaped half of a pair.
	assert.Lacks(t, "the quoted text", quoted, "\n", "\x7f", `\ud8`)
}

func TestBlanks(t *testing.T) {
	facts := Facts{Home: "/{{key B}}", Placeholders: map[string]string{"B": "fetchgate-placeholder-B"}}
	got, err := facts.Fill(map[string]string{
		"file": "{{home}}|{{key A B}}|{{key_end B}}|{{key_end A}}|{{unless_installed /none a b}}|{{unless_installed /bin/sh c}}",
	})
	assert.Must(t, err)
	assert.Equal(t, "the text", got["file"], "/{{key B}}|fetchgate-placeholder-B|chgate-placeholder-B||a b|")

	_, err = facts.Fill(map[string]string{"file": "{{hom}}"})
	assert.Contains(t, "the error", fmt.Sprint(err), "file has the unknown blank {{hom}}")
}
