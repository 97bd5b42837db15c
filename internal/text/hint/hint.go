// Package hint attaches to an error what its reader can do about it.
//
// A hint is no part of the error's text, so it survives wrapping with %w, and text from
// outside cannot pose as one. Package safetext prints it on a line of its own.
package hint

import (
	"errors"
	"fmt"
)

type hinter interface {
	error
	Hint() string
}

type hinted struct {
	cause error
	hint  string
}

func (h *hinted) Error() string { return h.cause.Error() }
func (h *hinted) Unwrap() error { return h.cause }
func (h *hinted) Hint() string  { return h.hint }

// Add returns err with a hint. If err has one already, that is the more exact, and stays.
func Add(err error, hint string) error {
	if Of(err) != "" {
		return err
	}
	return &hinted{cause: err, hint: hint}
}

// New returns an error with this text and hint.
func New(text, hint string) error { return Add(errors.New(text), hint) }

// Addf is [Add] with a formatted hint.
func Addf(err error, format string, args ...any) error {
	return Add(err, fmt.Sprintf(format, args...))
}

// Of returns the hint of err, or "".
func Of(err error) string {
	if h, found := errors.AsType[hinter](err); found {
		return h.Hint()
	}
	return ""
}
