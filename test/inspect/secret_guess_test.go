package inspect

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	recordBytes = 16 << 10
	otherValue  = "Qm/4+T%2Fx&8=Lp_0K" // as long as keyValue
)

// repeatInRecords repeats the request's body in TLS records of the largest size, as an
// origin does that quotes a long variable in an error.
func repeatInRecords(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 400 Bad Request\r\nX-Guess: %s\r\n\r\n", r.URL.RawQuery)
	_, _ = conn.Write(text)
}

// seenOnTheWire returns each byte that an HTTP/1.1 client gets, with the sizes of its chunks.
func seenOnTheWire(t *testing.T, p *rig.Proxy, start, body string) string {
	t.Helper()
	c := tunnel(t, p).TLS(t, p.ClientConfig(t, rig.HTTP1))
	c.Send(t, fmt.Sprintf("%s\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
		"Connection: close\r\nContent-Length: %d\r\n\r\n%s",
		start, p.Site.Authority(), keyPlaceholder, len(body), body))
	return regexp.MustCompile(`\.{9,}`).ReplaceAllStringFunc(c.Rest(t), func(dots string) string {
		return fmt.Sprintf("(%d dots)", len(dots))
	})
}

// seenAfterGuess has the guess end each of the origin's records.
func seenAfterGuess(t *testing.T, p *rig.Proxy, guess string) string {
	t.Helper()
	record := strings.Repeat(".", recordBytes-len(guess)) + guess
	return seenOnTheWire(t, p, "POST /?"+guess+" HTTP/1.1", strings.Repeat(record, 3)+".")
}

// twoProxies returns proxies that differ only in their secrets' values.
func twoProxies(t *testing.T, s *rig.Site) (first, second *rig.Proxy) {
	t.Helper()
	policy := allow(s, writable) + keyOnSite
	return serveKey(t, s, policy), serveKey(t, s, policy, "KEY="+otherValue)
}

// guesses returns each start of either value that is too short to be masked.
func guesses() []string {
	const longestUnmasked = 15
	var all []string
	for length := 1; length <= longestUnmasked; length++ {
		all = append(all, keyValue[:length], otherValue[:length])
	}
	return all
}

func TestGuessesThatEndRecordsLookTheSameWithEitherSecret(t *testing.T) {
	t.Parallel()
	s := rig.SiteAt(t, 0)
	config := s.ServerConfig(t)
	config.NextProtos = []string{string(rig.HTTP1)}
	config.DynamicRecordSizingDisabled = true
	s.StartOrigin(t, config, repeatInRecords)

	first, second := twoProxies(t, s)
	for _, guess := range guesses() {
		seen := seenAfterGuess(t, first, guess)
		assert.Contains(t, "answer", seen, "400 Bad Request", "chunked", "X-Guess: "+guess)
		assert.Equal(t, "after "+guess, seenAfterGuess(t, second, guess), seen)
	}
	// Each proxy does have its own value, and masks it where it lies.
	masked := seenAfterGuess(t, first, keyValue)
	assert.Lacks(t, "the first's answer", masked, keyValue)
	unmasked := seenAfterGuess(t, second, keyValue)
	assert.Equal(t, "after a whole value", masked, strings.ReplaceAll(unmasked, keyValue, starsFor(keyValue)))
}

// repeatInTurns repeats a guess and the credential in each part of an answer. It sends a
// piece of the body for each turn, and then ends as the path says.
func repeatInTurns(turns <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		guess := r.Header.Get("X-Guess")
		text := sentCredential(r) + " " + guess
		w.Header()["Date"] = nil
		w.Header().Set("X-Echo", text)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "X-Last")
		for _, piece := range []string{"\n" + text, "~\n" + guess, strings.Repeat("~", 900) + guess} {
			_, _ = io.WriteString(w, piece)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-turns:
			case <-r.Context().Done():
			}
		}
		if r.URL.Path == "/broken" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("X-Last", text)
	}
}

// seenInTurns returns all of an answer, with what came in each turn. The origin waits for
// the client, so this shows when each byte is passed on without reading a clock.
func seenInTurns(t *testing.T, a agent, turns chan<- struct{}, path, guess string) string {
	t.Helper()
	var seen strings.Builder
	resp := a.start(t, withKey(path).withHeader("X-Guess: "+guess), &seen)
	buf := make([]byte, recordBytes)
	for range 3 {
		n, err := resp.Body.Read(buf)
		assert.Must(t, err)
		fmt.Fprintf(&seen, "[%s]", buf[:n])
		turns <- struct{}{}
	}
	rest, err := io.ReadAll(resp.Body)
	fmt.Fprintln(&seen, string(rest), err, resp.Status, resp.Header, resp.Trailer)
	return seen.String()
}

// loggedEnds stops a proxy, and returns how its log says that each request ended.
func loggedEnds(t *testing.T, p *rig.Proxy) string {
	t.Helper()
	stopAndSearch(t, p)
	ends := regexp.MustCompile(`"status":\d+,"bytes_up":\d+,"bytes_down":\d+`).FindAllString(p.Stdout(), -1)
	slices.Sort(ends)
	return strings.Join(ends, "\n")
}

func TestGuessesInEachPartOfAReplyLookTheSameWithEitherSecret(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		turns := make(chan struct{})
		first, second := twoProxies(t, siteSpeaking(t, proto, repeatInTurns(turns)))
		for _, way := range rig.Protocols {
			a, b := newAgent(t, first, way), newAgent(t, second, way)
			for i, guess := range guesses() {
				path := []string{"/", "/", "/broken"}[i%3]
				seen := seenInTurns(t, a, turns, path, guess)
				assert.Contains(t, "answer", seen, "X-Echo: "+starsFor(keyValue)+" "+guess)
				assert.Equal(t, "after "+guess, seenInTurns(t, b, turns, path, guess), seen)
			}
		}
		ends := loggedEnds(t, first)
		assert.Contains(t, "log", ends, `"status":200`)
		assert.Equal(t, "log", loggedEnds(t, second), ends)
	})
}

// compressUnasked packs a guess beside the credential. Like zlib, it ends a block when its
// output is full, so a guess that compresses well moves that end.
func compressUnasked(w http.ResponseWriter, r *http.Request) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	fmt.Fprintln(zipped, strings.Repeat("~", 200), sentCredential(r), r.Header.Get("X-Guess"))
	_ = zipped.Flush()
	const blockBytes, lines = 100, 200
	inFirstBlock := blockBytes - packed.Len()
	_, _ = io.WriteString(zipped, strings.Repeat("\n", inFirstBlock))
	_ = zipped.Flush()
	_, _ = io.WriteString(zipped, strings.Repeat("\n", lines-inFirstBlock))
	_ = zipped.Close()
	w.Header()["Date"] = nil
	w.Header().Set("Content-Encoding", "gzip")
	w.Header().Set("Content-Length", strconv.Itoa(packed.Len()))
	_, _ = packed.WriteTo(w)
}

func TestCompressedGuessesLookTheSameWithEitherSecret(t *testing.T) {
	t.Parallel()
	first, second := twoProxies(t, rig.NewSite(t, compressUnasked))
	for _, start := range []string{
		"GET / HTTP/1.1\r\nAccept-Encoding: gzip",
		"HEAD / HTTP/1.1\r\nAccept-Encoding: gzip",
		"HEAD / HTTP/1.1",
	} {
		header := start + "\r\nX-Guess: " + keyValue[:15]
		seen := seenOnTheWire(t, first, header, "")
		assert.Contains(t, start, seen, "200 OK")
		assert.Equal(t, start, seenOnTheWire(t, second, header, ""), seen)
	}
}
