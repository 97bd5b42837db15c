package report

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func newBrief(t testing.TB, c policy.Config) *Brief {
	t.Helper()
	p, err := policy.Load(c)
	assert.Must(t, err)
	b, err := NewBrief(p, c.File)
	assert.Must(t, err)
	return b
}

func refusedRequest(reason policy.Reason, host, method, path string, operations ...string) *audit.Record {
	return &audit.Record{
		Event: audit.Request, Decision: policy.Denied, Reason: reason,
		Host: host, Port: httpsPort, Method: method, Path: path, Operations: operations,
	}
}

func TestLines(t *testing.T) {
	b := newBrief(t, policy.Config{})
	b.Add(&audit.Record{Event: audit.Connect, Decision: policy.Allowed})
	assert.Equal(t, "lines with no refusal", len(b.Lines(2)), 0)
	for _, host := range []string{"a.test", "b\x1b.test", "b\x1b.test"} {
		b.Add(denial(policy.NotAllowlisted, host))
	}
	b.Add(&audit.Record{Event: audit.Connect, Decision: policy.Denied, Reason: policy.Metadata, Host: "m.test", Role: "r"})
	b.Add(&audit.Record{Event: audit.Connect, Decision: policy.Failed, Reason: policy.DNSFailure})
	assert.Equal(t, "lines", strings.Join(b.Lines(3), "\n"), `1 x deny metadata m.test (role r)
  nothing can allow it: this address hands out the machine's cloud credentials
2 x deny not_allowlisted b\x1b.test
  nothing can allow it: that is no host's name
1 x deny not_allowlisted a.test
  to allow reading, add:  --allow a.test
and 1 more`)
}

func TestEveryRefusalHasAdvice(t *testing.T) {
	// Only serve and build-backlog give these.
	notUnderRun := map[policy.Reason]bool{
		policy.AuthRequired: true, policy.Revoked: true, policy.InvalidProposal: true,
	}
	for _, reason := range policy.Reasons() {
		if reason.Info().Decision != policy.Denied || notUnderRun[reason] || reason == policy.Unresolvable {
			continue
		}
		b := newBrief(t, policy.Config{Allow: []string{"a.test"}})
		rec := refusedRequest(reason, "a.test", "POST", "/")
		if reason == policy.NotProxied {
			rec.Event = audit.Direct
		}
		b.Add(rec)
		assert.Equal(t, string(reason)+" has advice", len(b.Lines(1)) > 1, true)
	}
}

func TestUnwiseCuresSaySo(t *testing.T) {
	const method, operation = policy.MethodNotAllowed, policy.OperationNotAllowed
	for _, c := range []struct {
		rec  *audit.Record
		want string
	}{
		{denial(policy.NotAllowlisted, "registry.a.test"), ""},
		{denial(policy.NotAllowlisted, "nbswy3dpeb3w64tmmq.a.test"), cautionData},
		{denial(policy.NotAllowlisted, "someone.github.io"), cautionShared},
		{denial(policy.Denylisted, "a.test"), cautionDenied},
		{refusedRequest(method, "a.test", "PUT", "/gists"), cautionAccount},
		{refusedRequest(policy.PathNotAllowed, "a.test", "GET", "/a"), ""},
		{refusedRequest(policy.PathNotAllowed, "a.test", "POST", "/a.git/git-upload-pack"), cautionAccount},
		{refusedRequest(operation, "a.test", "POST", "/-/npm/v1/security/audits"), cautionAccount},
		{refusedRequest(method, "key.test", "PUT", "/gists"), cautionOwnKey},
		{refusedRequest(method, "a.test", "POST", "/a.git/git-receive-pack"), cautionPush},
		{refusedRequest(method, "a.test", "POST", "/graphql"), cautionGraphQL},
		{refusedRequest(operation, "a.test", "POST", "/a.git/git-receive-pack", "refs/heads/main"), cautionMain},
		{refusedRequest(operation, "a.test", "POST", "/a.git/git-receive-pack", "refs/heads/maintain"), ""},
		{refusedRequest(operation, "a.test", "POST", "/graphql", "mergePullRequest"), cautionMutation},
		{refusedRequest(operation, "a.test", "POST", "/v1/messages", "mcp_servers"), cautionProvider},
		{refusedRequest(operation, "api.anthropic.com", "POST", "/v1/files"), cautionProvider},
	} {
		b := newBrief(t, policy.Config{Allow: []string{"a.test,key.test,api.anthropic.com"}, Secrets: []string{"KEY@key.test"}})
		b.Add(c.rec)
		_, caution, _ := strings.Cut(strings.Join(b.Lines(1), "\n"), "think twice: ")
		assert.Equal(t, fmt.Sprint(c.rec.Host, c.rec.Path, c.rec.Operations), caution, c.want)
	}
}

func TestRefusedPushOrQueryIsOfferedItsAPI(t *testing.T) {
	for path, api := range map[string]string{"/a.git/git-receive-pack": "git", "/graphql": "graphql"} {
		b := newBrief(t, policy.Config{Allow: []string{"a.test"}})
		rec := refusedRequest(policy.MethodNotAllowed, "a.test", "POST", path)
		rec.Rule = "--allow a.test"
		b.Add(rec)
		text := "version: 1\nallow:\n"
		for _, line := range b.Lines(1) {
			lead, entry, _ := strings.Cut(line, paste)
			if strings.Contains(lead, "remove the entry at --allow a.test") || strings.Contains(lead, "with that") {
				text += entry + "\n"
			}
		}
		assert.Contains(t, "entries", text, "api: "+api)

		name := filepath.Join(t.TempDir(), "policy.yml")
		text += "tests: [{url: 'https://a.test/page', want: allow}, {url: 'https://a.test" + path + "', method: POST, want: allow}]"
		assert.Must(t, os.WriteFile(name, []byte(text), 0o600))
		p, err := policy.Load(policy.Config{File: name})
		assert.Must(t, err)
		assert.Must(t, p.CheckTests())
	}
}

func TestCureForACredentialIsSaidOnce(t *testing.T) {
	b := newBrief(t, policy.Config{Allow: []string{"a.test"}})
	rec := refusedRequest(policy.ForeignCredential, "a.test", "GET", "/")
	rec.Detail = "it has a credential; declare one with --secret TOKEN@a.test"
	rec.Lack.Secret = "TOKEN"
	b.Add(rec)
	assert.Equal(t, "cures", strings.Count(strings.Join(b.Lines(1), "\n"), "--secret TOKEN@a.test"), 1)
}

func TestAdviceForAGroupIsBounded(t *testing.T) {
	b := newBrief(t, policy.Config{Allow: []string{"a.test"}})
	for i := range 100 {
		b.Add(refusedRequest(policy.MethodNotAllowed, "a.test", "POST", fmt.Sprint("/", i)))
	}
	lines := b.Lines(1)
	assert.Equal(t, "lines", len(lines), 1+maxCures+3)
	assert.Contains(t, "lines", strings.Join(lines, "\n"), "there are more")
}

// inertEntry has nothing that a shell runs or expands, in double quotes or outside them.
var inertEntry = regexp.MustCompile("^- [^$`!'();&|<>\n]*$")

// Whatever an agent asks for, the entry that is offered loads, admits it, and no neighbour.
func FuzzPastedEntry(f *testing.F) {
	for _, text := range []string{
		"/a", "/$(id)/`id`/!!/$HOME", `/"],host:"*`, "/**", "/a'b&c|d>e", "/é/%2A", "/#x", "/{a,b}",
	} {
		f.Add("POST", text, "")
		f.Add("NULL", text, "")
		f.Add("POST", "/git-receive-pack", "refs/heads"+text)
	}
	f.Fuzz(func(t *testing.T, method, path, operation string) {
		target, err := policy.ParseRequestTarget("https://a.test" + path)
		if err != nil || target.Host() != "a.test" || target.Port() != httpsPort {
			return
		}
		rec := refusedRequest(policy.MethodNotAllowed, "a.test", method, target.Path())
		if operation != "" {
			rec = refusedRequest(policy.OperationNotAllowed, "a.test", method, target.Path(), operation)
		}
		b := newBrief(t, policy.Config{Allow: []string{"a.test"}})
		b.Add(rec)
		lead, entry, isOffered := strings.Cut(b.Lines(1)[1], paste)
		if !isOffered {
			return
		}
		assert.Equal(t, entry+" is inert", inertEntry.MatchString(entry), true)

		name := filepath.Join(t.TempDir(), "policy.yml")
		assert.Must(t, os.WriteFile(name, []byte("version: 1\nallow:\n"+entry+"\n"), 0o600))
		p, err := policy.Load(policy.Config{File: name})
		assert.Must(t, err)
		admits := func(url string, operations ...string) bool {
			target, _ := policy.ParseRequestTarget(url) // A target that is zero is refused.
			question := policy.Question{Target: target, Request: &policy.Request{Method: method}}
			verdict, err := p.Judge(question)
			question.Request.Content = &policy.Content{Protocol: verdict.Admitted.Protocol(), Operations: operations}
			_, contentErr := p.Judge(question)
			return err == nil && contentErr == nil
		}
		assert.Equal(t, entry+" admits it", admits("https://a.test"+rec.Path, rec.Operations...), true)
		assert.Equal(t, entry+" admits another host", admits("https://b.test"+rec.Path, rec.Operations...), false)
		if !strings.Contains(lead, "no entry fits") {
			assert.Equal(t, entry+" admits another path", admits("https://a.test"+rec.Path+"x", rec.Operations...), false)
		}
		if strings.Contains(entry, "permit") {
			assert.Equal(t, entry+" admits more", admits("https://a.test"+rec.Path, operation+"x"), false)
		}
	})
}
