package origin

import (
	"context"
	"math"
	"net"
	"sync"

	"golang.org/x/net/http2"
)

// This file finds out whether a failed HTTP/2 request is safe to send again.
//
// An origin promises that it did not process a request with REFUSED_STREAM, or with a GOAWAY
// that names an earlier stream (RFC 9113, section 8.7). net/http tells of that only in the
// text of its errors, and does not say which stream a request got. So a streamTracker reads
// the frames too. It lets one request at a time write its HEADERS frame, and so learns the
// id of that request's stream.

// A streamTracker wraps an HTTP/2 connection, and passes its bytes on unchanged.
type streamTracker struct {
	net.Conn
	turn chan struct{} // It is a lock, held by the one request that may open a stream.

	mu            sync.Mutex
	sent          frameScanner
	received      frameScanner
	opening       *trackedRequest // It has the turn, and is nil if no request does.
	lastOpened    uint32
	lastProcessed uint32 // The origin's GOAWAY sets it.
	byStream      map[uint32]*trackedRequest
}

// A trackedRequest is one request in a streamTracker, whose lock guards its fields.
type trackedRequest struct {
	tracker *streamTracker
	// streams were opened during its turn. The last is its own. Any before it belong to
	// requests that were cancelled just as net/http wrote them.
	streams []uint32
	refused uint32 // It is the last of streams to get REFUSED_STREAM.
}

func newStreamTracker(conn net.Conn) *streamTracker {
	return &streamTracker{
		Conn:          conn,
		turn:          make(chan struct{}, 1),
		sent:          frameScanner{skip: len(http2.ClientPreface)},
		lastProcessed: math.MaxUint32,
		byStream:      map[uint32]*trackedRequest{},
	}
}

func (t *streamTracker) Write(p []byte) (int, error) {
	t.mu.Lock()
	t.sent.scan(p, t.noteSent)
	t.mu.Unlock()
	return t.Conn.Write(p)
}

func (t *streamTracker) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.mu.Lock()
	t.received.scan(p[:n], t.noteReceived)
	t.mu.Unlock()
	return n, err
}

// noteSent gives a new stream to the request that has the turn.
func (t *streamTracker) noteSent(f frameStart) {
	if f.Type != http2.FrameHeaders || f.StreamID <= t.lastOpened {
		return
	}
	t.lastOpened = f.StreamID
	if r := t.opening; r != nil {
		r.streams = append(r.streams, f.StreamID)
		t.byStream[f.StreamID] = r
	}
}

func (t *streamTracker) noteReceived(f frameStart) {
	switch {
	case f.Type == http2.FrameRSTStream && http2.ErrCode(f.words[0]) == http2.ErrCodeRefusedStream:
		if r := t.byStream[f.StreamID]; r != nil {
			r.refused = max(r.refused, f.StreamID)
		}
	case f.Type == http2.FrameGoAway && f.Length >= 8:
		lastStream := f.words[0] & math.MaxInt32
		if http2.ErrCode(f.words[1]) != http2.ErrCodeNo {
			// An origin that fails a connection's first request would fail it on the next too.
			lastStream = max(lastStream, 1)
		}
		t.lastProcessed = min(t.lastProcessed, lastStream)
	}
}

// takeTurn waits until a request may open its stream. The caller must call untrack.
func (t *streamTracker) takeTurn(ctx context.Context) (*trackedRequest, error) {
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.opening = &trackedRequest{tracker: t}
	return t.opening, nil
}

// endTurn lets the next request go, once this one's head is written. It may be called again.
func (r *trackedRequest) endTurn() {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.opening == r {
		t.opening = nil
		<-t.turn
	}
}

func (r *trackedRequest) untrack() {
	r.endTurn()
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, stream := range r.streams {
		delete(t.byStream, stream)
	}
}

// status reports whether any of the request may have been written, and if so, whether the
// origin has promised that it did not process it.
func (r *trackedRequest) status() (sent, refused bool) {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	if len(r.streams) == 0 {
		return false, false
	}
	own := r.streams[len(r.streams)-1]
	return true, own == r.refused || own > r.tracker.lastProcessed
}
