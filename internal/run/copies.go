package run

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A privateValue is a value that a command must not be given.
type privateValue struct {
	value string
	what  string // names it in a message, as in "the token of scout"
}

// maxEncodings is how many encodings may lie on top of each other. A Kubernetes secret
// with a registry's login has three: base64 around JSON around base64.
const maxEncodings = 4

// findCopies returns those of values that text holds, plain or encoded.
func findCopies(text string, values []privateValue) []privateValue {
	if len(values) == 0 {
		return nil
	}
	all := readings(text)
	var found []privateValue
	for _, v := range values {
		if v.value != "" && strings.Contains(all, v.value) {
			found = append(found, v)
		}
	}
	return found
}

// readings returns text, followed by whatever its parts decode to. Most of that is noise.
func readings(text string) string {
	all := []string{text}
	seen := map[string]bool{}
	layer := all
	for range maxEncodings {
		start := len(all)
		// An encoded value is text, so binary noise need not be decoded again.
		for part := range strings.FieldsFuncSeq(strings.Join(layer, "\x00"), isBinary) {
			if len(part) >= minSecretBytes && !seen[part] {
				seen[part] = true
				all = append(all, decodings(part)...)
			}
		}
		layer = all[start:]
	}
	return strings.Join(all, "\x00")
}

func isBinary(r rune) bool {
	return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r)
}

var (
	percentEscape   = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	backslashEscape = regexp.MustCompile(`\\(u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|.)`)
	// Shorter runs could not hold minSecretBytes.
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/_-]{11,}`)
	hexRun    = regexp.MustCompile(`[[:xdigit:]]{16,}`)

	lineBreaks  = strings.NewReplacer("\r", "", "\n", "")
	fromURLSafe = strings.NewReplacer("-", "+", "_", "/")
)

// decodings undoes one encoding in each way that text allows. Other characters may stand
// directly before an encoded value, so a run is decoded from each possible start.
func decodings(text string) []string {
	decoded := []string{
		percentEscape.ReplaceAllStringFunc(text, unescapePercent),
		backslashEscape.ReplaceAllStringFunc(text, unescapeBackslash),
		strings.ReplaceAll(text, "+", " "), // A URL's query writes a space so.
	}
	// The base64 and xxd commands break their output into lines. Both decoders return
	// what came before an incomplete last group, so their errors do not matter.
	unwrapped := lineBreaks.Replace(text)
	for _, run := range base64Run.FindAllString(unwrapped, -1) {
		for start := range 4 {
			data, _ := base64.RawStdEncoding.DecodeString(fromURLSafe.Replace(run[start:]))
			decoded = append(decoded, string(data))
		}
	}
	for _, run := range hexRun.FindAllString(unwrapped, -1) {
		for start := range 2 {
			data, _ := hex.DecodeString(run[start:])
			decoded = append(decoded, string(data))
		}
	}
	return decoded
}

func unescapePercent(escape string) string {
	data, _ := hex.DecodeString(escape[1:]) // The pattern has checked the digits.
	return string(data)
}

// unescapeBackslash reads an escape of JSON or of a shell.
func unescapeBackslash(escape string) string {
	if text, err := strconv.Unquote(`"` + escape + `"`); err == nil {
		return text
	}
	return escape[1:]
}
