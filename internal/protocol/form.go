package protocol

import (
	"errors"
	"regexp"
	"slices"
	"sync"
)

// A form passes one JSON value, and fails unless all of that is as the form says. Unlike a
// shape, it has no unknown parts that a permit could admit.
type form func(jsonReader) error

// fields are the keys that a record may have.
type fields map[string]form

const maxFormDepth = 200

var errWrongForm = errors.New("the body has another form")

// readForm requires a body of this type and form. what names that in the error.
func readForm(r Input, contentType string, whole form, what string) error {
	if err := requireHead(r, contentType); err != nil {
		return err
	}
	err := walkBody(r.Body, whole)
	if errors.Is(err, errWrongForm) {
		return errors.New("the body is not " + what)
	}
	return err
}

// lazyPattern returns the regular expression for a whole text, compiled on first use. Long
// repetitions are large, and would slow every start.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(" + pattern + ")$") })
}

// literal takes a string, number or boolean whose text, with any quotes, matches pattern.
func literal(pattern string) form {
	expr := lazyPattern(pattern)
	return func(j jsonReader) error {
		if kind := j.next(); kind == '{' || kind == '[' {
			return errWrongForm
		}
		text, err := j.decoder.ReadValue()
		if err != nil {
			return j.malformed()
		}
		if !expr().Match(text) {
			return errWrongForm
		}
		return nil
	}
}

// record takes an object that has the required keys, and none but those of known.
func record(known fields, required ...string) form {
	return func(j jsonReader) error {
		missing := len(required)
		err := j.members(func(key string) error {
			if known[key] == nil {
				return errWrongForm
			}
			if slices.Contains(required, key) {
				missing--
			}
			return known[key](j)
		})
		if err == nil && missing > 0 {
			return errWrongForm
		}
		return err
	}
}

// listOf takes an array of items.
func listOf(item form) form {
	return func(j jsonReader) error {
		if j.next() != '[' {
			return errWrongForm
		}
		return j.untilEnd(item)
	}
}

// mapOf takes an object with any number of keys. One may be repeated, since all values are alike.
func mapOf(keys func() *regexp.Regexp, value form) form {
	member := func(j jsonReader) error {
		key, err := j.text(maxKeyBytes)
		if err != nil {
			return err
		}
		if !keys().Match(key) {
			return errWrongForm
		}
		return value(j)
	}
	return func(j jsonReader) error {
		if j.next() != '{' || j.decoder.StackDepth() > maxFormDepth {
			return errWrongForm
		}
		return j.untilEnd(member)
	}
}

// untilEnd passes the array or object that comes next, with a call of part for each of its parts.
func (j jsonReader) untilEnd(part form) error {
	if err := j.step(); err != nil {
		return err
	}
	for next := j.next(); next != ']' && next != '}'; next = j.next() {
		if err := part(j); err != nil {
			return err
		}
	}
	return j.step()
}
