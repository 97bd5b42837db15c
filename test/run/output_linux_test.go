package run

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// prints wants success, this output, and nothing on standard error.
func prints(t testing.TB, got rig.Result, stdout string) {
	t.Helper()
	assert.Equal(t, "result", got, rig.Result{Stdout: stdout})
}

// settings reads lines of NAME=VALUE, and joins the values of a repeated name.
func settings(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		values[name] += value
	}
	return values
}
