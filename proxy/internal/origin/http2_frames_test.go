package origin

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/net/http2"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestFramesAreFoundHoweverTheyAreCut(t *testing.T) {
	var wire bytes.Buffer
	framer := http2.NewFramer(&wire, nil)
	assert.Must(t, framer.WriteSettings())
	assert.Must(t, framer.WriteRSTStream(3, http2.ErrCodeRefusedStream))
	// This payload looks like frames itself.
	assert.Must(t, framer.WriteData(1, false, append(make([]byte, 8), wire.Bytes()...)))
	assert.Must(t, framer.WriteGoAway(5, http2.ErrCodeInternal, []byte("debug data")))
	assert.Must(t, framer.WriteSettingsAck())
	const want = "SETTINGS 0 [0 0]\nRST_STREAM 3 [7 0]\nDATA 1 [0 0]\nGOAWAY 0 [5 2]\nSETTINGS 0 [0 0]\n"
	for size := 1; size <= wire.Len(); size++ {
		var scanner frameScanner
		var got string
		for piece := range slices.Chunk(wire.Bytes(), size) {
			scanner.scan(piece, func(f frameStart) { got += fmt.Sprintln(f.Type, f.StreamID, f.words) })
		}
		assert.Equal(t, fmt.Sprint("frames in pieces of ", size), got, want)
	}
}
