package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

const key = "sk-test-0123456789abcdefghijklmnopqrstuv"

func knowing(values ...string) *knownValues {
	e := &knownValues{}
	e.learn(values)
	return e
}

func stars(text string) string { return strings.Repeat("*", len(text)) }

// A pieceReader gives its text in pieces of random size, empty ones too.
type pieceReader struct {
	text   string
	random *rand.Rand
}

func (r *pieceReader) Read(p []byte) (int, error) {
	size := min(r.random.IntN(1+r.random.IntN(40)), len(r.text))
	n := copy(p, r.text[:size])
	r.text = r.text[n:]
	if r.text == "" && r.random.IntN(2) == 0 {
		return n, io.EOF
	}
	return n, nil
}

// scrubInPieces splits both the text and the reads of the result at random.
func scrubInPieces(t *testing.T, random *rand.Rand, values []string, text string) string {
	t.Helper()
	body := knowing(values...).reply().Body(&pieceReader{text, random})
	var got []byte
	for {
		buf := make([]byte, 1+random.IntN(60))
		n, err := body.Read(buf)
		got = append(got, buf[:n]...)
		if errors.Is(err, io.EOF) {
			return string(got)
		}
		assert.Must(t, err)
	}
}

func randomText(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// textWith mixes whole values, parts of them and noise.
func textWith(random *rand.Rand, values []string) string {
	var text strings.Builder
	for range random.IntN(12) {
		value := values[random.IntN(len(values))]
		cut := random.IntN(len(value))
		parts := []string{value, value[:cut], value[cut:], randomText(random, "ab\n", cut), strings.Repeat("-", 20*cut)}
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

func TestScrubbingEqualsAPlainSearchForEachNearlyWholePart(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		var values []string
		for range 1 + random.IntN(3) {
			values = append(values, randomText(random, "aab", 8+random.IntN(30)))
		}
		text := textWith(random, values)
		want := []byte(text)
		for _, value := range values {
			length := nearlyWhole(len(value))
			for start := 0; start+length <= len(text); start++ {
				if part := text[start : start+length]; strings.Contains(value, part) {
					copy(want[start:], stars(part))
				}
			}
		}
		if got := scrubInPieces(t, random, values, text); got != string(want) {
			t.Fatalf("scrubbing %q from %q gave %q, want %q", values, text, got, want)
		}
	}
}

func TestOnlyANearlyWholeValueIsMasked(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	for length, mayLack := range map[int]int{8: 0, 9: 1, 20: 2, 40: 5, 108: 8, 16 << 10: 8} {
		value := randomText(random, "abcdefghijklmnopqrstuvwxyz0123456789", length)
		s := knowing(value).scrubber.Load()
		for lacks := range mayLack + 2 {
			for _, part := range []string{value[lacks:], value[:length-lacks]} {
				want := part
				if lacks <= mayLack {
					want = stars(part)
				}
				what := fmt.Sprintf("%d bytes less %d", length, lacks)
				assert.Equal(t, what, s.scrubText("<"+part+">"), "<"+want+">")
			}
		}
	}
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func eachByte(format string) func(string) string {
	return func(text string) string {
		var escaped strings.Builder
		for _, b := range []byte(text) {
			fmt.Fprintf(&escaped, format, b)
		}
		return escaped.String()
	}
}

func inBase64(text string) string { return base64.RawStdEncoding.EncodeToString([]byte(text)) }

// encoders write a text as some origin does.
var encoders = map[string]func(string) string{
	"JSON":            inJSON,
	"PHP's JSON":      func(s string) string { return strings.ReplaceAll(inJSON(s), "/", `\/`) },
	".NET's JSON":     func(s string) string { return strings.ReplaceAll(inJSON(s), "+", `\u002B`) },
	"Python's JSON":   strings.NewReplacer("é", `\u00e9`, "🔑", `\ud83d\udd11`).Replace,
	"Python's bytes":  eachByte(`\x%02x`),
	"a query":         url.QueryEscape,
	"a path":          url.PathEscape,
	"all in percents": eachByte("%%%02x"),
	"HTML":            html.EscapeString,
	"HTML's numbers":  strings.NewReplacer("/", "&#x2F;", "+", "&#43;", "&", "&amp;").Replace,
	"upper case":      strings.NewReplacer("k", "K", "w", "W").Replace,
	"hex":             func(s string) string { return hex.EncodeToString([]byte(s)) },
	"upper-case hex":  eachByte("%02X"),
	"base64":          inBase64,
	"JSON in JSON":    func(s string) string { return inJSON(strings.ReplaceAll(inJSON(s), "/", `\/`)) },
	"a URL in a URL":  func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
	"JSON in a URL":   func(s string) string { return url.PathEscape(strings.ReplaceAll(inJSON(s), "/", `\/`)) },
	"base64 in a URL": func(s string) string { return eachByte("%%%02X")(inBase64(s)) },
	"wrapped base64":  func(s string) string { return inBase64(s)[:9] + `\n` + inBase64(s)[9:] },
}

func TestEncodedEchoIsMasked(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 8))
	for _, value := range []string{
		"/wJalrXUtnFEMI/K7MDENG+bPxRfiCY??>>KEY+",
		"sv=2024-11-04&sp=r&sig=kw%2Fq7zk2Lw9%2BXc4%3D",
		`{"type": "key", "pem": "kw\nq7zk2/Lw9\\Xc4"}`,
		"café 🔑 <kw> 'q7zk2' 100%",
	} {
		for name, encode := range encoders {
			for _, part := range []string{value, value[:len(value)-1], value[1:]} {
				echo := encode(part)
				got := scrubInPieces(t, random, []string{value}, `"\/%20&lt;`+echo+`\n"`)
				// The last digit of base64 that was cut short is not that of the value.
				if !strings.Contains(name, "base64") || part == value {
					assert.Equal(t, name+" of "+part, got, `"\/%20&lt;`+stars(echo)+`\n"`)
				}
				assert.Contains(t, name+" of "+part, got, stars(echo[6:]))
			}
		}
	}
}

func TestEscapesMayBeMixed(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(9, 10))
	formats := []string{"%c", "%%%02x", "%%%02X", `\u%04x`, `\u%04X`, "&#%d;", "&#X%x;", "%%25%02x"}
	for range 300 {
		value := randomText(random, "abcXYZ019+/=", 8+random.IntN(60))
		var echo strings.Builder
		for _, b := range []byte(value) {
			fmt.Fprintf(&echo, formats[random.IntN(len(formats))], b)
		}
		// In a long line, the echo may lie where the line is cut.
		before := strings.Repeat(" ", random.IntN(4*maxGrowth*len(value)))
		after := strings.Repeat(" ", 2*maxGrowth*len(value))
		got := scrubInPieces(t, random, []string{value}, before+echo.String()+after)
		assert.Equal(t, echo.String(), got, before+stars(echo.String())+after)
	}
}

func TestBase64KeepsNoBitOfAValue(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(11, 12))
	const anyBytes = "\x00\x15:?Zaz~\x8a\xc3\xff"
	for range 300 {
		length := 8 + random.IntN(40)
		before := randomText(random, anyBytes, random.IntN(6))
		after := randomText(random, anyBytes, random.IntN(4))
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			var seen [2]string
			for i := range seen {
				value := randomText(random, "abcdefghijk?>~019", length)
				echo := encoding.EncodeToString([]byte(before + value + after))
				seen[i] = knowing(value).scrubber.Load().scrubText(`\n` + echo)
			}
			assert.Equal(t, "what is left of two values", seen[0], seen[1])
			assert.Equal(t, "the escape before it", seen[0][:2], `\n`)
		}
	}
}

func TestEachOfAThousandValuesIsMasked(t *testing.T) {
	t.Parallel()
	values := manyValues(1000)
	s := knowing(values...).scrubber.Load()
	for _, value := range values {
		assert.Equal(t, value, s.scrubText(value+" "+inBase64(value)), stars(value)+" "+stars(inBase64(value)))
	}
	assert.Equal(t, "searches", len(s.searches), 3)
	for _, search := range s.searches {
		assert.Equal(t, "passes over a text", len(search.passes), 1)
	}
}

func manyValues(count int) []string {
	random := rand.New(rand.NewPCG(13, 14))
	values := make([]string, count)
	for i := range values {
		values[i] = key[:8] + randomText(random, "abcdefghijklmnopqrstuvwxyz0123456789", len(key)-8)
	}
	return values
}

func TestHeadersAreScrubbed(t *testing.T) {
	t.Parallel()
	header := http.Header{"Location": {"/a", "/?k=" + key}, "Kept": {"as it is"}}
	header.Set("X-"+key, "in the name")
	header.Set("Trailer", http.CanonicalHeaderKey(key))
	knowing(key).reply().Header(http.StatusOK, header)
	var got bytes.Buffer
	assert.Must(t, header.Write(&got))
	want := "Kept: as it is\r\nLocation: /a\r\nLocation: /?k=" + stars(key) + "\r\n"
	assert.Equal(t, "header", got.String(), want)
}
