package proxy

import "encoding/binary"

// From RFC 9113.
const (
	http2PrefaceBytes = 24
	frameData         = 0
	frameHeaders      = 1
	frameReset        = 3
	flagEndStream     = 1
)

// A frameScanner counts the requests that an HTTP/2 client starts. It reads
// only frame headers, and no verdict depends on it.
type frameScanner struct {
	skip    int     // bytes before the next frame
	head    [9]byte // of that frame
	filled  int
	sending map[uint32]bool // streams on which HEADERS would be trailers
}

func newFrameScanner() frameScanner {
	return frameScanner{skip: http2PrefaceBytes, sending: map[uint32]bool{}}
}

// scan takes the client's next bytes.
func (s *frameScanner) scan(p []byte) (started int) {
	for len(p) > 0 {
		skipped := min(s.skip, len(p))
		copied := copy(s.head[s.filled:], p[skipped:])
		p, s.skip, s.filled = p[skipped+copied:], s.skip-skipped, s.filled+copied
		if s.filled < len(s.head) {
			continue
		}
		s.skip, s.filled = int(binary.BigEndian.Uint32(s.head[:])>>8), 0
		kind, ends, stream := s.head[3], s.head[4]&flagEndStream != 0, binary.BigEndian.Uint32(s.head[5:])&^(1<<31)
		switch {
		case kind == frameHeaders && !s.sending[stream]:
			if started++; len(s.sending) == maxUnhandled { // most were answered early, and abandoned
				clear(s.sending)
			}
			if !ends {
				s.sending[stream] = true
			}
		case kind == frameHeaders, kind == frameReset, kind == frameData && ends:
			delete(s.sending, stream)
		}
	}
	return started
}
