package audit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// labelledLog returns the log of a server that refused one tunnel, to host.
func labelledLog(t *testing.T, host string, o rig.Options) string {
	t.Helper()
	o.Args = append(o.Args, "--allow", "allowed.test")
	p := rig.Serve(t, o)
	p.Ask(t, rig.Connect(host+":443"))
	p.WantLog(t, "connect deny not_allowlisted")
	return p.Stdout()
}

func TestLabelFilters(t *testing.T) {
	byFlag := rig.Options{Args: []string{"--label", "job=scout", "--label", "pr="}}
	byVariable := rig.Options{Env: []string{"FETCHGATE_LABEL=job=scout, run=2"}}
	unlabelled := labelledLog(t, "c.test", rig.Options{})
	assert.Lacks(t, "a record without labels", unlabelled, "labels")
	collected := strings.Replace(unlabelled, `"host"`, `"labels":["x"],"host"`, 1)
	log := rig.WriteFile(t, "audit.jsonl",
		labelledLog(t, "a.test", byFlag)+labelledLog(t, "b.test", byVariable)+collected)

	for flags, want := range map[string]string{
		"":                                "a.test b.test c.test",
		"--label job=scout":               "a.test b.test",
		"--label job=scout --label run=2": "b.test",
		"--label pr=":                     "a.test",
		"--label job=sco":                 "",
	} {
		r := rig.Fetchgate(t, append([]string{"audit", "--records", log}, strings.Fields(flags)...)...)
		var hosts []string
		for _, record := range rig.ParseRecords(t, r.Stdout) {
			hosts = append(hosts, record.Host)
		}
		assert.Equal(t, flags, strings.Join(hosts, " "), want)
	}
}

func TestLabelStaysText(t *testing.T) {
	const value = "a\"}\n::error::\x1b[2J\u202e##[error]é"
	log := labelledLog(t, "a.test", rig.Options{Args: []string{"--label", "title=" + value}})
	var record struct {
		ID     string            `json:"id"`
		Labels map[string]string `json:"labels"`
	}
	assert.Must(t, json.Unmarshal([]byte(log), &record))
	assert.Equal(t, "the label", record.Labels["title"], value)
	assert.Lacks(t, "the log", log, "\n::", "\x1b", "\u202e")

	file := rig.WriteFile(t, "audit.jsonl", log)
	for _, format := range []string{"table", "markdown", "json"} {
		r := rig.Fetchgate(t, "audit", "--format", format, "--id", record.ID, file)
		assert.Contains(t, format, r.Stdout, "title")
		assert.Lacks(t, format, r.Stdout, "\n::", "\x1b", "\u202e", "##[")
	}
}

func TestLabelLimits(t *testing.T) {
	var tooMany []string
	for i := range 17 {
		tooMany = append(tooMany, fmt.Sprintf("--label=k%d=v", i))
	}
	longest := "--label=" + strings.Repeat("k", 64) + "=" + strings.Repeat("v", 256)
	labelledLog(t, "a.test", rig.Options{Args: append([]string{longest}, tooMany[2:]...)})

	for flags, want := range map[string]string{
		"--label=job":                          "want KEY=VALUE",
		"--label==v":                           "a key is 1 to 64",
		"--label=é=v":                          "a key is 1 to 64",
		strings.Replace(longest, "k", "kk", 1): "a key is 1 to 64",
		longest + "v":                          "longer than 256 bytes",
		"--label=k=\xff":                       "not UTF-8",
		"--label=k=1 --label=k=2":              "only once",
		strings.Join(tooMany, " "):             "the limit is 16",
	} {
		r := rig.Fetchgate(t, strings.Fields("audit "+flags)...)
		assert.Equal(t, want+": the status", r.Code, 2)
		assert.Contains(t, "the message", r.Stderr, want)
	}
	r := rig.Run(t, rig.Options{Args: []string{"--allow", "a.test", "--label=job"}}.ServeCmd(t))
	assert.Equal(t, "the status of serve", r.Code, 2)
	assert.Contains(t, "the message of serve", r.Stderr, "want KEY=VALUE")
}
