//go:build linux

package agent

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// reaching matches the trail of each part of the SDK's types that needs a permit. Its
// group is that permit. When a new SDK fails the test, judge what it added: list it here
// if it fetches or uses something stored, and in internal/protocol if it does not.
var reaching = []*regexp.Regexp{
	regexp.MustCompile(`^(container|thread|mcp_servers)\b`),
	regexp.MustCompile(`^(billing_policy)\b`), // It can have another party charged.
	regexp.MustCompile(`\b(?:tools|definition) type=((?:web_search|web_fetch|code_execution)_20\d+)`),
	regexp.MustCompile(`\b(?:tools|definition) type=(mcp_toolset)\b`),
	regexp.MustCompile(`\bsource type=(url|file)\b`),
	regexp.MustCompile(`\btype=(container_upload|code_execution_output|bash_code_execution_output)\b`),
	regexp.MustCompile(`\bcitations type=\w+ (file_id)$`),
}

// leftOut matches the ways to send a parameter and ask for nothing.
var leftOut = regexp.MustCompile(`^(\w+ null|mcp_servers empty)$`)

// A wholeBody is a request's body in memory.
type wholeBody []byte

func (b wholeBody) Peek(n int) ([]byte, error) { return b[:min(n, len(b))], nil }
func (b wholeBody) All() ([]byte, error)       { return b, nil }

func TestAPIKnowsEveryTypeOfAnthropicsSDK(t *testing.T) {
	libraries := installLibraries(t)
	cmd := exec.Command(rig.Need(t, "node"), "testdata/sdk-samples.mjs", libraries)
	cmd.Env = []string{}
	cmd.Stderr = t.Output()
	samples, err := cmd.Output()
	assert.Must(t, err)
	route := protocol.Named("anthropic").Route(http.MethodPost, "/v1/messages")

	matched := map[*regexp.Regexp]bool{}
	for line := range strings.Lines(string(samples)) {
		var sample struct {
			Trail string
			Body  json.RawMessage
		}
		assert.Must(t, json.Unmarshal([]byte(line), &sample))
		want := ""
		for _, pattern := range reaching {
			if match := pattern.FindStringSubmatch(sample.Trail); match != nil && !leftOut.MatchString(sample.Trail) {
				want = match[1]
				matched[pattern] = true
			}
		}
		header := http.Header{"Content-Type": {"application/json"}}
		got, err := route.Read(protocol.Input{Header: header, Body: wholeBody(sample.Body)})
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s\ngot %q, %v; want %q", sample.Body, got, err, want)
		}
	}
	for _, pattern := range reaching {
		assert.Equal(t, "the SDK has "+pattern.String(), matched[pattern], true)
	}
}
