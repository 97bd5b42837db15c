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
	source    tagReader
	tokenizer *html.Tokenizer
	isSpent   bool // The next token needs a new tokenizer.
	// allowsCDATA says that a CDATA section is text, as in XML, and not a comment.
	allowsCDATA bool
	// markupFollows says that a script's or title's start tag is like any other. It holds
	// for the current token only.
	markupFollows bool

	kind       html.TokenType
	start, end int // These are the current token's offsets in the page.

	name         []byte // It is the latest tag's name in lower case. The next tag overwrites it.
	followsStart bool   // The latest tag is a start tag, and only text has come since.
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

	t.start = t.end
	if len(t.tokenizer.Buffered()) == 0 {
		t.end += t.source.skipText()
	}
	t.kind = t.tokenizer.Next()
	t.end += len(t.tokenizer.Raw())
	length := t.end - t.start
	if t.isTag() {
		t.copyName()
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
	t.source.rest = t.page[t.end:]
	if t.followsStart {
		tag := strings.NewReader("<" + string(t.name) + ">")
		t.tokenizer = html.NewTokenizer(io.MultiReader(tag, &t.source))
		t.tokenizer.Next()
	} else {
		t.tokenizer = html.NewTokenizer(&t.source)
	}
	t.tokenizer.SetMaxBuf(maxTokenBytes)
}

// raw returns the current token as it is written. It is part of the page.
func (t *tokens) raw() []byte { return t.page[t.start:t.end] }

var (
	startsTag = setOf("</")
	endsName  = setOf(" \t\r\n\f/>")
)

// copyName takes the current tag's name. The tokenizer's own method allocates for each tag.
func (t *tokens) copyName() {
	tag := t.raw()
	start := startsTag.skip(tag, 0)
	t.name = t.name[:0]
	for _, c := range tag[start:endsName.find(tag, start)] {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		t.name = append(t.name, c)
	}
}

func (t *tokens) isTag() bool { return t.isStartTag() || t.kind == html.EndTagToken }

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

// A tagReader gives the tokenizer a page in pieces that end with ">", so that text can be skipped.
type tagReader struct{ rest []byte }

func (r *tagReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		return 0, io.EOF
	}
	piece := r.rest[:min(len(p), len(r.rest))]
	if last := bytes.IndexByte(piece, '>'); last >= 0 {
		piece = piece[:last+1]
	}
	r.rest = r.rest[len(piece):]
	return copy(p, piece), nil
}

// skipText drops all but one of the bytes before the next "<", and returns how many that is.
// Between two tokens, such bytes are text in every state of the tokenizer, which would spend
// a call on each. From the one that is left it still makes the text's token.
func (r *tagReader) skipText() int {
	length := bytes.IndexByte(r.rest[:min(len(r.rest), maxTokenBytes)], '<')
	skipped := max(length-1, 0)
	r.rest = r.rest[skipped:]
	return skipped
}
