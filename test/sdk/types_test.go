//go:build linux

package sdk

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// typescript must be installed beside an SDK whose types are read.
const typescript = "typescript@5.9.3"

// An sdkType is a TypeScript type that describes a request's body, or a part of one.
type sdkType struct {
	File string   // below node_modules
	Name string   // as that file exports it
	Skip []string // its own keys that the SDK does not put in the body
	// For a part, Trail has the keys that lead to it, and Within is a body with %s in its place.
	Trail, Within string
}

// A sample is a small body that uses one key or type. Its trail has the keys and types that
// lead there, like "tools type=custom name". It ends in "null" or "empty" for null and [].
type sample struct{ trail, body string }

// sampleTypes returns a sample for all that the types declare, at any depth.
func sampleTypes(t *testing.T, libraries string, types ...sdkType) []sample {
	t.Helper()
	list, err := json.Marshal(types)
	assert.Must(t, err)
	cmd := exec.Command(rig.Need(t, "node"), "testdata/samples.mjs", libraries, string(list))
	cmd.Env = []string{}
	cmd.Stderr = t.Output()
	lines, err := cmd.Output()
	assert.Must(t, err)

	var samples []sample
	for line := range strings.Lines(string(lines)) {
		var printed struct {
			Root  int
			Trail string
			Value json.RawMessage
		}
		assert.Must(t, json.Unmarshal([]byte(line), &printed))
		root := types[printed.Root]
		samples = append(samples, sample{
			trail: strings.TrimSpace(root.Trail + " " + printed.Trail),
			body:  fmt.Sprintf(cmp.Or(root.Within, "%s"), printed.Value),
		})
	}
	return samples
}

// judgeSamples wants each sample to pass the route with no permit, unless one of reaching
// matches its trail and leftOut does not. The group of the last such pattern is then the one
// permit that it must need. Every pattern must match some sample.
func judgeSamples(t *testing.T, route *protocol.Route, samples []sample, reaching []*regexp.Regexp, leftOut *regexp.Regexp) {
	t.Helper()
	matched := map[*regexp.Regexp]bool{}
	for _, s := range samples {
		want := ""
		for _, pattern := range reaching {
			if match := pattern.FindStringSubmatch(s.trail); match != nil && !leftOut.MatchString(s.trail) {
				want = match[1]
				matched[pattern] = true
			}
		}
		if got, err := readBody(route, s.body); err != nil || got != want {
			t.Errorf("%s\n%s\ngot %q, %v; want %q", s.trail, s.body, got, err, want)
		}
	}
	for _, pattern := range reaching {
		assert.Equal(t, "the SDK has "+pattern.String(), matched[pattern], true)
	}
}

// readBody returns the permits that a JSON body needs on a route, with spaces between them.
func readBody(route *protocol.Route, body string) (string, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	operations, err := route.Read(protocol.Input{Header: header, Body: wholeBody(body)})
	return strings.Join(operations, " "), err
}

// A wholeBody is a request's body in memory.
type wholeBody []byte

func (b wholeBody) Peek(n int) ([]byte, error) { return b[:min(n, len(b))], nil }
func (b wholeBody) All() ([]byte, error)       { return b, nil }
