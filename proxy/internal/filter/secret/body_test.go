package secret

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A script is a body that comes in pieces, and then breaks off. It notes each read in log.
type script struct {
	pieces []string
	log    *strings.Builder
}

func (s *script) Read(p []byte) (int, error) {
	if len(s.pieces) == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	s.log.WriteString("<")
	n := copy(p, s.pieces[0])
	s.pieces = s.pieces[1:]
	return n, nil
}

// watch returns what a client gets, and when: "<" for each piece that the origin sends,
// and in brackets each piece that is passed on.
func watch(value, contentType string, pieces ...string) string {
	var log strings.Builder
	reply := knowing(value).reply()
	reply.Header(http.StatusOK, http.Header{"Content-Type": {contentType}})
	body := reply.Body(&script{pieces, &log})
	buf := make([]byte, 64<<10)
	for {
		n, err := body.Read(buf)
		if n > 0 {
			fmt.Fprintf(&log, "[%s]", buf[:n])
		}
		if err != nil {
			return log.String()
		}
	}
}

func TestPiecesAndTheirOrderDoNotDependOnTheValue(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	// The other value has every kind of character that an encoding treats apart.
	const other = `é "Q" 100%2F\n&amp;+/= ZYXWVUTSRQPONMLK`
	assert.Equal(t, "lengths", len(other), len(key))
	for range 300 {
		var pieces []string
		for range 8 {
			guess := []string{key, other}[random.IntN(2)][:random.IntN(nearlyWhole(len(key))-1)]
			encode := []func(string) string{strings.Clone, inBase64, eachByte("%%%02x")}[random.IntN(3)]
			pieces = append(pieces, randomText(random, "~~~~~~~\n"[:7+random.IntN(2)], 1+random.IntN(900))+encode(guess))
		}
		assert.Equal(t, "what the client saw", watch(key, "", pieces...), watch(other, "", pieces...))
	}
}

func TestLinePassesOnceItEnds(t *testing.T) {
	t.Parallel()
	got := watch(key, "", "data: asks\n\n", "data: 1", "\r\ndata: "+key[:9], key[9:]+"\n\n", "broken off")
	assert.Equal(t, "pieces", got, "<[data: asks\n\n]<<[data: 1\r\n]<[data: "+stars(key)+"\n\n]<")
}

func TestEndlessLineIsNotHeldWhole(t *testing.T) {
	t.Parallel()
	part := strings.Repeat("a", maxGrowth*len(key))
	assert.Equal(t, "pieces", watch(key, "", part, part, part), "<<["+part+"]<["+part+"]")
}

func TestBinaryMessagePassesOnceItEnds(t *testing.T) {
	t.Parallel()
	lengthOf := func(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
	for contentType, head := range map[string]string{
		"application/grpc+proto":             "\x00" + lengthOf(len(key)),
		"application/connect+json":           "\x00" + lengthOf(len(key)),
		"application/vnd.amazon.eventstream": lengthOf(4 + len(key)),
	} {
		whole := head + strings.Repeat("a", len(key))
		got := watch(key, contentType, whole+whole, whole+head[:2], head[2:]+key[:20], key[20:])
		last := len(head) - 1 // This byte of the length is printable.
		want := "<[" + whole + whole + "]<[" + whole + head[:2] + "]<[" + head[2:last] + "]<[" + head[last:] + stars(key) + "]"
		assert.Equal(t, contentType, got, want)
	}
}
