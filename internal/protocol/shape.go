package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth      = 64
	maxObjectKeys = 64
	maxKeyBytes   = 1 << 10
)

// A shape says what is known to be harmless at one position in a JSON body. It applies
// to an object there, and to each object in a list there.
type shape struct {
	types  []string          // the harmless values of the key "type"
	fields map[string]*shape // the other harmless keys
	noText bool              // A string instead of the object could name a tool or a URL.
	// labels lists, by key, the types beside which a string there is harmless after all.
	labels map[string][]string
	// operation, if set, is what any object here asks for. An empty list asks for nothing.
	operation string
	// These two, if set, return what a string or an object here asks for, or "".
	judgeText   func(text string) string
	judgeObject func(summary) string
}

var (
	// scalar has no harmless keys, so it takes only text, numbers and lists of them.
	scalar = &shape{}
	// opaque is data that the provider does not act on.
	opaque = &shape{}
)

// object returns a shape whose keys are all scalar, until with adds others.
func object(keys ...string) *shape {
	s := &shape{fields: map[string]*shape{}, labels: map[string][]string{}}
	return s.withKeys(keys...)
}

func (s *shape) withKeys(keys ...string) *shape {
	for _, key := range keys {
		s.fields[key] = scalar
	}
	return s
}

func (s *shape) with(key string, value *shape) *shape {
	s.fields[key] = value
	return s
}

func (s *shape) typed(types ...string) *shape {
	s.types = append(s.types, types...)
	return s
}

// withLabel adds a key whose string names something to fetch, except beside these types.
func (s *shape) withLabel(key string, types ...string) *shape {
	if s.fields[key] == nil {
		s.fields[key] = object().withoutText()
	}
	s.labels[key] = types
	return s
}

func (s *shape) asking(operation string) *shape {
	s.operation = operation
	return s
}

func (s *shape) withoutText() *shape {
	s.noText = true
	return s
}

func (s *shape) refusesText() bool { return s != nil && s.noText }

func (s *shape) judgesText() bool { return s != nil && s.judgeText != nil }

// A coverage says what is still judged inside a key or type that is unknown itself,
// so that a permit for that does not admit whatever is put into it.
type coverage struct {
	shapes map[string]*shape // by key, in lower case
	// These need their own permit wherever they are. A type may end in *.
	keys  []string
	types []string
	// impliedBy holds the operations that only come of another, with the pattern of that.
	// A call that has the other needs no second permit for them.
	impliedBy map[string]string
	// spell, if set, gives the one spelling by which a key is judged, anywhere in a body.
	spell func(key []byte) []byte
}

func (c *coverage) withoutImplied(operations []string) []string {
	return slices.DeleteFunc(slices.Clone(operations), func(operation string) bool {
		cause, hasCause := c.impliedBy[operation]
		isCause := func(other string) bool { return other != operation && matches(cause, other) }
		return hasCause && slices.ContainsFunc(operations, isCause)
	})
}

func (c *coverage) excludesType(name string) bool {
	return slices.ContainsFunc(c.types, func(pattern string) bool { return matches(pattern, name) })
}

// matches compares a name with a pattern, which may end in *.
func matches(pattern, name string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
}

// readShaped returns what a JSON body has beyond its shape.
func readShaped(r Input, body *shape, inUnknown *coverage) ([]string, error) {
	walker := shapeWalker{inUnknown: inUnknown}
	err := readJSON(r, func(j jsonReader) error {
		walker.json = j
		return walker.walk(body, j.next(), 0)
	})
	return inUnknown.withoutImplied(walker.found), err
}

// A shapeWalker lists the keys and types of a body that are not known to be harmless.
type shapeWalker struct {
	json      jsonReader
	found     operationList
	keys      []byte // holds those of the objects that are being read
	inUnknown *coverage
	lastType  string // the harmless type of the object that ended last
}

// walk reads the next value, which is of that kind. s is nil inside something unknown.
func (w *shapeWalker) walk(s *shape, kind jsontext.Kind, depth int) error {
	if kind == '"' && s.refusesText() {
		return errors.New("the body has a string in a list of tools or sources")
	}
	if kind == '"' && s.judgesText() {
		return w.readJudged(s)
	}
	if s == opaque || kind != '{' && kind != '[' {
		return w.json.skipFrom(kind, 0, 0)
	}
	if depth == maxDepth {
		return fmt.Errorf("the body nests more than %d deep", maxDepth)
	}
	if err := w.json.step(); err != nil {
		return err
	}
	if kind == '{' {
		return w.walkObject(s, depth+1)
	}
	for kind = w.json.next(); kind != ']'; kind = w.json.next() {
		if err := w.walk(s, kind, depth+1); err != nil {
			return err
		}
	}
	return w.json.step()
}

func (w *shapeWalker) walkObject(s *shape, depth int) error {
	outerKeys := len(w.keys)
	keys := make([][]byte, 0, 8)
	var unknownKeys []string
	// A permit for a key or a type covers the keys that come with it.
	covered := s == nil
	harmlessType := ""
	var values summary
	if s != nil && s.judgeObject != nil {
		values = summary{}
	}
	for w.json.next() != '}' {
		if len(keys) == maxObjectKeys {
			return errManyKeys
		}
		key, err := w.json.text(maxKeyBytes)
		if err != nil {
			return err
		}
		if w.inUnknown.spell != nil {
			key = w.inUnknown.spell(key)
		}
		field, known := s.field(key)
		isType := s != nil && s.types != nil && string(key) == "type"
		name := ""
		if !known && !isType {
			name = string(key)
			key = []byte(foldCase(name))
		}
		isSame := func(other []byte) bool { return string(other) == string(key) }
		if slices.ContainsFunc(keys, isSame) {
			return errRepeatedKey
		}
		key = w.keep(key)
		keys = append(keys, key)

		kind := w.json.next()
		switch {
		case kind == 'n':
			// SDKs send null for what was left out, and it names nothing.
			err = w.json.skip()
		case isType:
			harmlessType, err = w.readType(s, kind)
			covered = harmlessType == ""
		case known && field.refusesText() && kind == '"':
			unknownKeys = append(unknownKeys, string(key))
			err = w.json.skip()
		case known && values != nil:
			values[string(key)], err = w.summarize(field, kind, depth)
		case known:
			err = w.walk(field, kind, depth)
		default:
			unknownKeys = append(unknownKeys, name)
			err = w.walkUnknown(string(key), kind, depth)
		}
		if err != nil {
			return err
		}
	}
	w.keys = w.keys[:outerKeys]
	w.lastType = harmlessType
	if values != nil && !covered {
		values["type"] = harmlessType
		if err := w.ask(s.judgeObject(values)); err != nil {
			return err
		}
	}
	if harmlessType != "" {
		isLabel := func(key string) bool { return slices.Contains(s.labels[key], harmlessType) }
		unknownKeys = slices.DeleteFunc(unknownKeys, isLabel)
	}
	if err := w.addKeys(unknownKeys, covered); err != nil {
		return err
	}
	if s != nil {
		if err := w.ask(s.operation); err != nil {
			return err
		}
	}
	return w.json.step()
}

// ask lists an operation, unless it is "".
func (w *shapeWalker) ask(operation string) error {
	if operation == "" {
		return nil
	}
	return w.found.add(operation)
}

// keep copies a key, since the decoder's own bytes are valid only until its next call.
func (w *shapeWalker) keep(key []byte) []byte {
	w.keys = append(w.keys, key...)
	return w.keys[len(w.keys)-len(key):]
}

// foldCase gives one spelling for the names that a lenient parser takes to be the same.
func foldCase(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

func (w *shapeWalker) addKeys(keys []string, covered bool) error {
	for _, key := range keys {
		if covered && !slices.Contains(w.inUnknown.keys, foldCase(key)) {
			continue
		}
		if err := w.found.add(key); err != nil {
			return err
		}
	}
	return nil
}

// walkUnknown reads the value of a key that has no shape where it stands.
func (w *shapeWalker) walkUnknown(key string, kind jsontext.Kind, depth int) error {
	if s := w.inUnknown.shapes[key]; kind != '"' || s.judgesText() {
		return w.walk(s, kind, depth)
	}
	if key != "type" {
		return w.json.skip()
	}
	name, err := w.json.text(maxKeyBytes)
	if err != nil || !w.inUnknown.excludesType(foldCase(string(name))) {
		return err
	}
	return w.found.add(string(name))
}

func (s *shape) field(key []byte) (*shape, bool) {
	if s == nil {
		return nil, false
	}
	field, known := s.fields[string(key)]
	return field, known
}

// readType returns a harmless type. It lists any other, and returns "".
func (w *shapeWalker) readType(s *shape, kind jsontext.Kind) (string, error) {
	if kind != '"' {
		return "", errors.New("the body has a type that is not a string")
	}
	name, err := w.json.text(maxKeyBytes)
	if err != nil {
		return "", err
	}
	for _, harmless := range s.types {
		if string(name) == harmless {
			return harmless, nil
		}
	}
	return "", w.found.add(string(name))
}
