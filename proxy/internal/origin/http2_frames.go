package origin

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/net/http2"
)

// This file finds the frames in an HTTP/2 connection's bytes, for a [streamTracker]. An
// http2.Framer would not do: it has to be the one that reads, and it buffers whole frames.

const (
	frameHeaderBytes = 9
	// frameStartBytes covers the fixed fields of RST_STREAM and GOAWAY.
	frameStartBytes = frameHeaderBytes + 8
)

// A frameStart is the header of an HTTP/2 frame, and the first two words of its payload.
// Words that the frame lacks are zero.
type frameStart struct {
	http2.FrameHeader
	words [2]uint32
}

// A frameScanner finds where frames start in one direction of a connection. It judges
// nothing, since net/http reads the same bytes.
type frameScanner struct {
	skip   int // So many bytes come before the next frame.
	start  [frameStartBytes]byte
	filled int // So much of start has arrived.
	header http2.FrameHeader
}

// scan takes the next bytes, and calls found for each frame whose start they complete.
func (s *frameScanner) scan(p []byte, found func(frameStart)) {
	for len(p) > s.skip {
		p = p[s.skip:]
		s.skip = 0
		n := copy(s.start[s.filled:s.wanted()], p)
		s.filled += n
		p = p[n:]
		if s.filled == frameHeaderBytes {
			// It fails only if it has too few bytes.
			s.header, _ = http2.ReadFrameHeader(bytes.NewReader(s.start[:]))
		}
		if s.filled == s.wanted() {
			payload := s.start[frameHeaderBytes:]
			words := [2]uint32{binary.BigEndian.Uint32(payload), binary.BigEndian.Uint32(payload[4:])}
			found(frameStart{s.header, words})
			*s = frameScanner{skip: frameHeaderBytes + int(s.header.Length) - s.filled}
		}
	}
	s.skip -= len(p)
}

// wanted is how much of the current frame to gather, as far as that is known.
func (s *frameScanner) wanted() int {
	return min(frameHeaderBytes+int(s.header.Length), frameStartBytes)
}
