// Package assert has the checks that the tests share.
package assert

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// Must stops the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

// Contains fails the test unless text has every part.
func Contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.3000q", what, part, text)
		}
	}
}

// Lacks fails the test if text has any part.
func Lacks(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s has %q: %.3000q", what, part, text)
		}
	}
}

// Message returns an error as a user sees it, with its hint, or "" for nil.
func Message(err error) string {
	if err == nil {
		return ""
	}
	return safetext.Error(err)
}
