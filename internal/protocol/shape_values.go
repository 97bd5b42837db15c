package protocol

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// This file has the parts of a shape that judge values, and not only keys and types.

// judgingText has judge say what a string asks for, also in a list. It returns "" for nothing.
// It gets only the start of a long string, and then an ellipsis.
func (s *shape) judgingText(judge func(text string) (operation string)) *shape {
	s.judgeText = judge
	return s
}

// judging has judge say what an object asks for, unless its type needs a permit anyway.
// It returns "" for nothing.
func (s *shape) judging(judge func(summary) (operation string)) *shape {
	s.judgeObject = judge
	return s
}

// A summary has an object's type and known keys. A string, true or false stands for itself,
// an object is its harmless type in braces, and the rest is an ellipsis. A null is left out.
type summary map[string]string

const (
	ellipsis = "…"
	// maxJudgedBytes is how much of a string a judge gets, as it was sent.
	maxJudgedBytes = 256
)

// summarize walks a value, and returns what a summary has for it.
func (w *shapeWalker) summarize(s *shape, kind jsontext.Kind, depth int) (string, error) {
	if kind == '"' && !s.judgesText() {
		text, err := w.textStart()
		if text == "true" || text == "false" || strings.HasPrefix(text, "{") {
			text = ellipsis // It must not pass for a value of another kind.
		}
		return text, err
	}
	w.lastType = ""
	err := w.walk(s, kind, depth)
	switch kind {
	case 't', 'f':
		return kind.String(), err
	case '{':
		return "{" + w.lastType + "}", err
	}
	return ellipsis, err
}

func (w *shapeWalker) readJudged(s *shape) error {
	text, err := w.textStart()
	if err != nil {
		return err
	}
	return w.ask(s.judgeText(text))
}

// textStart reads a string, which may be a whole image, and copies only its start.
func (w *shapeWalker) textStart() (string, error) {
	quoted, err := w.json.decoder.ReadValue()
	if err != nil {
		return "", w.json.malformed()
	}
	// This fails on a string that is cut short or has half a surrogate pair, and returns the rest.
	text, err := jsontext.AppendUnquote(nil, quoted[:min(len(quoted), maxJudgedBytes)])
	if err != nil {
		text = append(text, ellipsis...)
	}
	return string(text), nil
}
