//go:build linux

package agent

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestConfinedClaudeCodeWritesOneFile(t *testing.T) {
	claude := rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	site := rig.NewSite(t, nil)
	dir := rig.PublicDir(t)
	work := dir + "/home/work"
	notes := work + "/notes.txt"
	other := work + "/other.txt"
	model := &mock.Anthropic{Calls: []mock.ToolCall{
		{Name: "Read", Input: map[string]string{"file_path": notes}},
		{Name: "Write", Input: map[string]string{"file_path": notes, "content": "first draft\n"}},
		{Name: "Edit", Input: map[string]string{
			"file_path": notes, "old_string": "first", "new_string": "second",
		}},
		{Name: "Write", Input: map[string]string{"file_path": other, "content": "text\n"}},
		{Name: "Bash", Input: map[string]string{"command": "cat notes.txt"}},
	}}
	entry, api := startModel(t, site, model)
	assert.Must(t, os.MkdirAll(work, 0o700))

	const tools = "Read,Write,Edit,Bash"
	o := rig.Options{DNS: site.DNS.Addr, PolicyFile: rig.Put(t, work+"/policy.yml", site.Policy()+entry)}
	c := o.RunCmd(t, "--fail-on-deny", "--env", "ANTHROPIC_*", "--env", "CLAUDE_CODE_*",
		"--write", "notes.txt", "--",
		claude, "-p", "Take notes.", "--tools", tools, "--allowedTools", tools)
	c.Dir = work
	r := rig.Run(t, unprivileged(t, dir, c.Under("env", "-i",
		"PATH=/usr/bin:/bin", "HOME="+dir+"/home",
		"ANTHROPIC_API_KEY="+dummyKey, "ANTHROPIC_BASE_URL="+api,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"SSL_CERT_FILE="+rig.Put(t, work+"/ca.pem", rig.ReadFile(t, site.CA.File)))))

	assert.Contains(t, "the answer", r.Stdout+r.Stderr, mock.LastWords)
	assert.Equal(t, "status", r.Code, 0)
	assert.Equal(t, "the writable file", rig.ReadFile(t, notes), "second draft\n")
	assert.Contains(t, "the result of writing another", model.Result(3), "EROFS")
	assert.Contains(t, "the shell's result", model.Result(4), "second draft")
	_, err := os.Stat(other)
	assert.Equal(t, "the other file is missing", os.IsNotExist(err), true)
}
