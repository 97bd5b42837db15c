package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// These bound data that is not judged, such as a tool's input.
const (
	maxSkippedDepth = 500
	maxPathBytes    = 64 << 10
)

var (
	errNoObject    = errors.New("the body is not a JSON object")
	errRepeatedKey = errors.New("the body repeats a key, which parsers read in different ways")
	errManyKeys    = fmt.Errorf("the body has an object of more than %d keys", maxObjectKeys)
)

// A jsonReader walks a body in place. Its errors quote nothing from the body.
type jsonReader struct{ decoder *jsontext.Decoder }

func newJSONReader(body []byte) jsonReader {
	// The walkers refuse repeated keys themselves, in the objects that they read. The
	// decoder would do so in all, with memory for every key. JavaScript clients send
	// escaped halves of surrogate pairs when they cut a text short.
	return jsonReader{jsontext.NewDecoder(bytes.NewBuffer(body),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
}

const jsonType = "application/json"

// readJSON calls walk for a body of type application/json. It also takes the types that
// curl and fetch send when they are given none, and corrects them: a body can be valid
// both as JSON and as a form, and the origin must read the one that was judged.
func readJSON(r Input, walk func(jsonReader) error) error {
	hasDefaultType := r.Header["Content-Type"] == nil ||
		hasType(r.Header, "application/x-www-form-urlencoded") ||
		hasType(r.Header, "text/plain")
	if !hasDefaultType {
		if err := requireType(r.Header, jsonType); err != nil {
			return err
		}
	}
	if err := walkBody(r.Body, walk); err != nil {
		return err
	}
	if hasDefaultType {
		r.Header.Set("Content-Type", jsonType)
	}
	return nil
}

// walkBody calls walk for a body, which must be one object and nothing else.
func walkBody(source Body, walk func(jsonReader) error) error {
	body, err := source.All()
	if err != nil {
		return err
	}
	if !utf8.Valid(body) {
		// A lenient decoder could take a quote for part of a broken character.
		return errors.New("the body is not valid UTF-8")
	}
	j := newJSONReader(body)
	if j.next() != '{' {
		return errNoObject
	}
	if err := walk(j); err != nil {
		return err
	}
	if _, err := j.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("the body has more after its JSON object")
	}
	return nil
}

// next returns the first character of what comes next, or 0 if that is malformed.
func (j jsonReader) next() jsontext.Kind { return j.decoder.PeekKind() }

func (j jsonReader) malformed() error {
	return fmt.Errorf("the body is not valid JSON after byte %d",
		j.decoder.InputOffset())
}

// step passes a bracket or a brace.
func (j jsonReader) step() error {
	if _, err := j.decoder.ReadToken(); err != nil {
		return j.malformed()
	}
	return nil
}

// members reads an object or null. For each key, it calls read to pass the value.
func (j jsonReader) members(read func(key string) error) error {
	if j.next() == 'n' {
		return j.skip()
	}
	if j.next() != '{' {
		return errors.New("the body has another value where an object belongs")
	}
	if err := j.step(); err != nil {
		return err
	}
	var seen []string
	for j.next() != '}' {
		if len(seen) == maxObjectKeys {
			return errManyKeys
		}
		key, err := j.readString(maxKeyBytes)
		if err != nil {
			return err
		}
		if slices.Contains(seen, key) {
			return errRepeatedKey
		}
		seen = append(seen, key)
		if err := read(key); err != nil {
			return err
		}
	}
	return j.step()
}

// skip passes a whole value.
func (j jsonReader) skip() error { return j.skipFrom(j.next(), 0, 0) }

// skipFrom passes a value that starts with kind. It bounds the keys that lead to each
// part, because the decoder copies them several times to describe an error there.
func (j jsonReader) skipFrom(kind jsontext.Kind, depth, pathBytes int) error {
	if depth > maxSkippedDepth || pathBytes > maxPathBytes {
		return errors.New("the body has data that nests too deeply, or has very long keys")
	}
	if kind != '{' && kind != '[' {
		if _, err := j.decoder.ReadValue(); err != nil {
			return j.malformed()
		}
		return nil
	}
	if err := j.step(); err != nil {
		return err
	}
	for next := j.next(); next != '}' && next != ']'; next = j.next() {
		innerBytes := pathBytes
		if kind == '{' {
			key, err := j.decoder.ReadValue()
			if err != nil {
				return j.malformed()
			}
			innerBytes += len(key)
			if innerBytes <= maxPathBytes {
				next = j.next()
			}
		}
		if err := j.skipFrom(next, depth+1, innerBytes); err != nil {
			return err
		}
	}
	return j.step()
}

// text reads a key or a string of at most limit bytes, as it was sent.
func (j jsonReader) text(limit int) ([]byte, error) {
	quoted, err := j.decoder.ReadValue()
	if err != nil {
		return nil, j.malformed()
	}
	if quoted.Kind() != '"' {
		return nil, errors.New("the body has another value where a string belongs")
	}
	if len(quoted) > limit {
		return nil, fmt.Errorf("the body has a key, type or query of more than %d bytes", limit)
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	text, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return nil, j.malformed()
	}
	return text, nil
}

// readString is like text, but its result outlives the next call.
func (j jsonReader) readString(limit int) (string, error) {
	text, err := j.text(limit)
	return string(text), err
}

// quoteJSON returns text as a JSON string.
func quoteJSON(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8.
	return string(quoted)
}
