package secret

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
)

// An alphabet has the bytes in which any value at all can be written in some form. It never
// depends on a value, so text outside it can be skipped without telling a client anything.
type alphabet [256]bool

var (
	// printable relies on [credential.Read], which refuses a value with a control character.
	printable    = newAlphabet(func(b byte) bool { return b >= ' ' && b != 0x7f })
	hexDigits    = alphabetOf("0123456789abcdefABCDEF")
	base64Digits = alphabetOf("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_")
)

func newAlphabet(has func(byte) bool) *alphabet {
	var a alphabet
	for i := range a {
		a[i] = has(byte(i))
	}
	return &a
}

func alphabetOf(members string) *alphabet {
	return newAlphabet(func(b byte) bool { return strings.IndexByte(members, b) >= 0 })
}

// nextRun returns the first run of at least length bytes in the alphabet that starts at
// or after from. It tests each stretch from its end, which skips most of a binary file.
func (a *alphabet) nextRun(text []byte, from, length int) (run span, found bool) {
	for from+length <= len(text) {
		end := from + length
		start := from + a.startOfLastRun(text[from:end])
		if start == from {
			for end < len(text) && a[text[end]] {
				end++
			}
			return span{start, end}, true
		}
		from = start
	}
	return span{}, false
}

// startOfLastRun returns the offset after the last byte that is outside the alphabet, or 0.
func (a *alphabet) startOfLastRun(text []byte) int {
	start := len(text)
	for start > 0 && a[text[start-1]] {
		start--
	}
	return start
}

// nearlyWhole returns how many bytes in a row count as a value. A value often has a part
// that anyone can predict. If that alone were masked, a client could lengthen it by guesses.
func nearlyWhole(valueBytes int) int {
	const maxMissing = 8
	return max(valueBytes-min(valueBytes/8, maxMissing), credential.MinValueBytes)
}

// A shape is what the windows that one pass over a text can find have in common.
type shape struct {
	alphabet *alphabet
	length   int
}

// A fingerprint has the hashes of each nearly whole part of a value, in each of its forms.
// Its shapes, and the number of hashes, depend only on the value's length.
type fingerprint struct {
	value   string
	windows map[shape][]uint64
}

func newFingerprint(value string) *fingerprint {
	f := &fingerprint{value: value, windows: map[shape][]uint64{}}
	length := nearlyWhole(len(value))
	f.add(shape{printable, length}, value)
	f.add(shape{printable, length}, strings.ReplaceAll(value, " ", "+")) // as in a query
	f.add(shape{hexDigits, 2 * length}, hex.EncodeToString([]byte(value)))
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			f.addBase64(encoding, before, length)
		}
	}
	return f
}

func (f *fingerprint) add(s shape, form string) {
	for _, hash := range hashes([]byte(form), s.length) {
		f.windows[s] = append(f.windows[s], hash)
	}
}

// addBase64 adds the value as it is encoded after some other bytes, as in a Basic login.
// A digit at either end may share up to four bits with a neighbour, so each is tried.
func (f *fingerprint) addBase64(encoding *base64.Encoding, before, length int) {
	const digitBits = 6
	const maxSharedBits = 4
	s := shape{base64Digits, (8*length - maxSharedBits) / digitBits}
	start := 8 * before / digitBits
	end := encoding.EncodedLen(before + len(f.value))
	for bits := range byte(1 << maxSharedBits) {
		neighbours := []byte{bits<<maxSharedBits | bits}
		text := slices.Concat(slices.Repeat(neighbours, before), []byte(f.value), neighbours)
		form := encoding.EncodeToString(text)[start:end]
		if bits == 0 {
			f.add(s, form)
		} else {
			f.add(s, form[:s.length])
			f.add(s, form[len(form)-s.length:])
		}
	}
}
