package run

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.2000q", what, part, text)
		}
	}
}

// prints wants success, this output, and nothing on standard error.
func prints(t testing.TB, got rig.Result, stdout string) {
	t.Helper()
	equal(t, "result", got, rig.Result{Stdout: stdout})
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
