package audit

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// gitLog returns the log of git listing a repository, with a login such as "ci:secret@".
func gitLog(t *testing.T, login string) (string, rig.Result) {
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/info/refs") {
			_, _ = io.WriteString(w, strings.Repeat("a", 40)+"\trefs/heads/main\n")
			return
		}
		http.NotFound(w, r)
	})
	o := s.Options()
	o.Policy += "roles:\n  ci: {token_env: CI_TOKEN}\n"
	o.Tokens = map[string]string{"ci": "secret"}
	p := rig.Serve(t, o)
	result := rig.Run(t, rig.Cmd{
		Path: rig.Need(t, "git"),
		Args: []string{"ls-remote", s.URL("/repo")},
		Env:  []string{"HTTPS_PROXY=http://" + login + p.Addr, "GIT_SSL_CAINFO=" + s.CA.File},
	})
	p.Stop(t)
	return p.Stdout(), result
}

func TestGitAnswersItsChallenge(t *testing.T) {
	log, git := gitLog(t, "ci:secret@")
	assert.Contains(t, "git", git.Stdout, "refs/heads/main")
	challenge := rig.ParseRecords(t, log)[0]
	assert.Equal(t, "first record", challenge.Summary(), "connect deny auth_required")

	sum := summaryOf(t, log, 0, "--fail-on", "any,auth_required")
	assert.Equal(t, "denials and groups", fmt.Sprint(sum.Denied, len(sum.Groups)), "0 0")
	auditOf(t, log, 0, "--fail-on", "any", "--reason", "auth_required")
	assert.Equal(t, "records", auditOf(t, log, 0, "--fail-on", "any", "--records").Stdout, log)
	assert.Contains(t, "story", auditOf(t, log, 0, "--id", challenge.ID).Stdout, "no refusal")

	for _, login := range []string{"", "ci:wrong@"} {
		log, _ = gitLog(t, login)
		auditOf(t, log, 1, "--fail-on", "any")
	}
}

func TestUnansweredChallengeIsARefusal(t *testing.T) {
	const who = `"client":"127.0.0.1:1000","host":"a.test","port":443`
	challenge := logLine(1, "c", "connect",
		`"decision":"deny","reason":"auth_required","detail":"there is no Basic login",`+who)
	answer := logLine(1, "a", "connect", `"decision":"allow","role":"ci",`+who)
	var flood strings.Builder
	for port := range 5000 {
		flood.WriteString(strings.Replace(challenge, ":1000", fmt.Sprint(":", 2000+port), 1))
	}
	for name, c := range map[string]struct {
		log    string
		denied int
	}{
		"answered":           {challenge + answer, 0},
		"twice":              {challenge + challenge + answer, 1},
		"a wrong login":      {strings.Replace(challenge, "there is no", "a wrong", 1) + answer, 1},
		"another connection": {challenge + strings.Replace(answer, ":1000", ":1001", 1), 1},
		"another host":       {challenge + strings.Replace(answer, "a.test", "b.test", 1), 1},
		"much later":         {challenge + strings.Replace(answer, "03:01", "03:09", 1), 1},
		"after a flood":      {flood.String() + challenge + answer, 5000},
	} {
		assert.Equal(t, name, summaryOf(t, c.log, min(c.denied, 1), "--fail-on", "any").Denied, c.denied)
	}
}
