package mounts

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestHiddenCommandIsRefusedWithThePathsToShow(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	assert.Must(t, err)
	t.Setenv("HOME", home)
	for name, text := range map[string]string{
		"tool/bin/tool":                       "",
		".cargo/bin/tool":                     "",
		"node/lib/node_modules/tool/index.js": "",
		"work/script":                         "#!" + home + "/tool/bin/tool\n",
	} {
		path := filepath.Join(home, name)
		assert.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		assert.Must(t, os.WriteFile(path, []byte(text), 0o700))
	}
	assert.Must(t, os.Symlink("work/script", home+"/link"))
	t.Chdir(home + "/work")
	rules, err := policy.Load(policy.Config{Allow: []string{"a.test"}})
	assert.Must(t, err)

	for command, toShow := range map[string][]string{
		"tool/bin/tool":                       {"tool"},
		".cargo/bin/tool":                     {".cargo/bin/tool"}, // Its folder holds credentials too.
		"node/lib/node_modules/tool/index.js": {"node"},
		"work/script":                         {"tool"}, // Only its interpreter is hidden.
		"link":                                {"link", "tool"},
	} {
		spec := Spec{Command: filepath.Join(home, command), Policy: rules}
		_, err := NewPlan(spec)
		if err == nil {
			t.Fatalf("%s is hidden, and was not refused", command)
		}
		assert.Equal(t, command, err.Error(), "--confine hides the command "+spec.Command+", or a part of it")

		advice := "add"
		for _, name := range toShow {
			spec.Read = append(spec.Read, filepath.Join(home, name))
			advice += " --read " + filepath.Join(home, name)
		}
		assert.Equal(t, command+"'s hint", hint.Of(err), advice)
		_, err = NewPlan(spec)
		assert.Equal(t, command+" after following the hint", assert.Message(err), "")
	}
}
