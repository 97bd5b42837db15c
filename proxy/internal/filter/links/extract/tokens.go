package extract

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"golang.org/x/net/html"
)

const (
	// maxTokenBytes bounds the tokenizer's memory. Longer text comes in several tokens, and
	// the rest of a longer tag, which is nearly always an inline image, is read as text.
	maxTokenBytes = 256 << 10
	// longTagBytes is the length of a tag after which the tokenizer is replaced. It keeps
	// a table that is as large as its longest tag needed, and clears that at every tag.
	longTagBytes = 1 << 10
)

// tokens reads HTML or XML through the tokenizer of x/net/html, in linear time. That also
// suits feeds, many of which have errors at which encoding/xml would stop.
type tokens struct {
	tokenizer *html.Tokenizer
	isSpent   bool // The next token needs a new tokenizer.
	rest      []byte
	parent    []byte // It names the element whose first text comes next, if any.
	// allowsCDATA says that a CDATA section is text, as in XML, and not a comment.
	allowsCDATA bool
	// markupFollows says that a script's or title's start tag is like any other. It holds
	// for the current token only.
	markupFollows bool

	kind html.TokenType
	raw  []byte // It is the token as written, and part of the page.
	name []byte // It is a tag's name in lower case, and empty for other tokens.
}

func newTokens(text []byte) *tokens { return &tokens{rest: text, isSpent: true} }

// next moves on to the next token, and reports whether there is one.
func (t *tokens) next() bool {
	if t.kind != html.TextToken {
		t.parent = nil
	}
	if t.kind == html.StartTagToken && !t.markupFollows {
		t.parent = t.name
	}
	if t.isSpent {
		t.restart()
	}
	if t.parent == nil {
		t.tokenizer.NextIsNotRawText()
	}
	t.markupFollows = false
	t.tokenizer.AllowCDATA(t.allowsCDATA)

	t.kind = t.tokenizer.Next()
	t.name, _ = t.tokenizer.TagName()
	t.raw = t.rest[:len(t.tokenizer.Raw())]
	// Text that reaches the limit comes as a token, and the error only after it.
	isTooLong := len(t.raw) >= maxTokenBytes || errors.Is(t.tokenizer.Err(), html.ErrBufferExceeded)
	t.isSpent = isTooLong || len(t.name) > 0 && len(t.raw) > longTagBytes
	if isTooLong {
		// Going on from a word's start splits no URL and no end tag.
		if end := bytes.LastIndexAny(t.raw, " \n<"); end > len(t.raw)/2 {
			t.raw = t.raw[:end]
		}
	}
	t.rest = t.rest[len(t.raw):]
	return t.kind != html.ErrorToken || isTooLong
}

// restart makes a new tokenizer, and repeats the parent's tag to it, so that the rest of
// a script is still read as one.
func (t *tokens) restart() {
	var source io.Reader = bytes.NewReader(t.rest)
	if t.parent == nil {
		t.tokenizer = html.NewTokenizer(source)
	} else {
		t.tokenizer = html.NewTokenizer(io.MultiReader(strings.NewReader("<"+string(t.parent)+">"), source))
		t.tokenizer.Next()
	}
	t.tokenizer.SetMaxBuf(maxTokenBytes)
}

func (t *tokens) isStartTag() bool {
	return t.kind == html.StartTagToken || t.kind == html.SelfClosingTagToken
}

// attributes yields a start tag's names and decoded values. It can be used once a tag.
func (t *tokens) attributes() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for {
			name, value, more := t.tokenizer.TagAttr()
			if len(name) == 0 || !yield(name, value) || !more {
				return
			}
		}
	}
}

// text decodes a text token. The tokenizer's own method would spoil a URL's "&copy=1".
func (t *tokens) text() []byte {
	if section, isCDATA := bytes.CutPrefix(t.raw, []byte("<![CDATA[")); isCDATA {
		return bytes.TrimSuffix(section, []byte("]]>"))
	}
	return unescapeEntities(t.raw)
}

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }
