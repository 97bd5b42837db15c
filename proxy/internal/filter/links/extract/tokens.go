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
	page      []byte
	tokenizer *html.Tokenizer
	isSpent   bool // The next token needs a new tokenizer.
	// allowsCDATA says that a CDATA section is text, as in XML, and not a comment.
	allowsCDATA bool
	// markupFollows says that a script's or title's start tag is like any other. It holds
	// for the current token only.
	markupFollows bool

	kind       html.TokenType
	start, end int // These are the current token's offsets in the page.

	lastName     []byte // It is the latest name that the tokenizer was asked for.
	hasName      bool   // lastName is that of the current token.
	followsStart bool   // Only text has come since the start tag that lastName names.
}

func newTokens(page []byte) *tokens { return &tokens{page: page, isSpent: true} }

// next moves on to the next token, and reports whether there is one.
func (t *tokens) next() bool {
	if t.kind != html.TextToken {
		t.followsStart = t.kind == html.StartTagToken && !t.markupFollows
	}
	if t.isSpent {
		t.restart()
	}
	if !t.followsStart {
		t.tokenizer.NextIsNotRawText()
	}
	t.markupFollows = false
	t.tokenizer.AllowCDATA(t.allowsCDATA)

	t.kind = t.tokenizer.Next()
	length := len(t.tokenizer.Raw())
	t.start = t.end
	t.end += length
	t.hasName = false
	if t.isStartTag() {
		t.lastName, _ = t.tokenizer.TagName()
		t.hasName = true
	}
	// Text that reaches the limit comes as a token, and the error only after it.
	isTooLong := length >= maxTokenBytes || errors.Is(t.tokenizer.Err(), html.ErrBufferExceeded)
	t.isSpent = isTooLong || t.isStartTag() && length > longTagBytes
	if isTooLong {
		// Going on from a word's start splits no URL and no end tag.
		if cut := bytes.LastIndexAny(t.raw(), " \n<"); cut > length/2 {
			t.end = t.start + cut
		}
	}
	return t.kind != html.ErrorToken || isTooLong
}

// restart makes a new tokenizer. It repeats the open element's tag to that, so that the
// rest of a script is still read as one.
func (t *tokens) restart() {
	rest := bytes.NewReader(t.page[t.end:])
	if t.followsStart {
		tag := strings.NewReader("<" + string(t.lastName) + ">")
		t.tokenizer = html.NewTokenizer(io.MultiReader(tag, rest))
		t.tokenizer.Next()
	} else {
		t.tokenizer = html.NewTokenizer(rest)
	}
	t.tokenizer.SetMaxBuf(maxTokenBytes)
}

// raw returns the current token as it is written. It is part of the page.
func (t *tokens) raw() []byte { return t.page[t.start:t.end] }

// name returns the current tag's name in lower case. The tokenizer allocates each name, so
// an end tag's is only read when it is needed.
func (t *tokens) name() []byte {
	if !t.hasName {
		t.lastName, _ = t.tokenizer.TagName()
		t.hasName = true
	}
	return t.lastName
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
	if section, isCDATA := bytes.CutPrefix(t.raw(), []byte("<![CDATA[")); isCDATA {
		return bytes.TrimSuffix(section, []byte("]]>"))
	}
	return unescapeEntities(t.raw())
}

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }
