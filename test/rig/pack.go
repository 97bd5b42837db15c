package rig

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/net/html/charset"

	"github.com/fetchgate/fetchgate/test/assert"
)

// RawDeflate is for [Pack]. Some origins send it as "deflate", which should have a wrapper.
const RawDeflate = "raw deflate"

// Pack applies the content encodings in a list like "gzip, br" to text, in that order.
func Pack(t testing.TB, codings, text string) string {
	t.Helper()
	for coding := range strings.SplitSeq(codings, ", ") {
		var packed strings.Builder
		var w io.WriteCloser
		var err error
		switch coding {
		case "gzip":
			w = gzip.NewWriter(&packed)
		case "deflate":
			w = zlib.NewWriter(&packed)
		case RawDeflate:
			w, err = flate.NewWriter(&packed, flate.BestSpeed)
		case "br":
			w = brotli.NewWriterLevel(&packed, 2)
		case "zstd":
			w, err = zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1))
		default:
			t.Fatalf("%q is no encoding", coding)
		}
		assert.Must(t, err)
		_, err = io.WriteString(w, text)
		assert.Must(t, err)
		assert.Must(t, w.Close())
		text = packed.String()
	}
	return text
}

// InCharacterSet encodes text in a character set, such as "shift_jis".
func InCharacterSet(t testing.TB, set, text string) string {
	t.Helper()
	encoding, _ := charset.Lookup(set)
	encoded, err := encoding.NewEncoder().String(text)
	assert.Must(t, err)
	return encoded
}
