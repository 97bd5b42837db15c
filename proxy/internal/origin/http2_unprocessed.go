package origin

import (
	"context"
	"math"
	"net"
	"sync"

	"golang.org/x/net/http2"
)

// A ledger watches an HTTP/2 connection for the origin's promise that it did not handle a
// request (RFC 9113, section 8.7). net/http tells that only in the text of its errors.
type ledger struct {
	net.Conn
	// turn is held by the one request that may open a stream, which shows whose that is.
	turn chan struct{}

	mu          sync.Mutex
	sent        frameScanner
	received    frameScanner
	opening     *ticket // that has the turn, or nil
	highest     uint32  // of the streams that have been opened
	lastHandled uint32  // as GOAWAY says
	tickets     map[uint32]*ticket
}

// A ticket is one request in a ledger, whose lock guards its fields.
type ticket struct {
	ledger *ledger
	// streams were opened during its turn. The last is its own. Any before it belong to
	// requests that were cancelled just as net/http wrote them.
	streams []uint32
	refused uint32 // the last of streams to get REFUSED_STREAM
}

func newLedger(conn net.Conn) *ledger {
	return &ledger{
		Conn:        conn,
		turn:        make(chan struct{}, 1),
		sent:        frameScanner{skip: len(http2.ClientPreface)},
		lastHandled: math.MaxUint32,
		tickets:     map[uint32]*ticket{},
	}
}

func (l *ledger) Write(p []byte) (int, error) {
	l.mu.Lock()
	l.sent.scan(p, l.noteSent)
	l.mu.Unlock()
	return l.Conn.Write(p)
}

func (l *ledger) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.mu.Lock()
	l.received.scan(p[:n], l.noteReceived)
	l.mu.Unlock()
	return n, err
}

func (l *ledger) noteSent(f frameStart) {
	if f.Type != http2.FrameHeaders || f.StreamID <= l.highest {
		return
	}
	l.highest = f.StreamID
	if t := l.opening; t != nil {
		t.streams = append(t.streams, f.StreamID)
		l.tickets[f.StreamID] = t
	}
}

func (l *ledger) noteReceived(f frameStart) {
	switch {
	case f.Type == http2.FrameRSTStream && http2.ErrCode(f.words[0]) == http2.ErrCodeRefusedStream:
		if t := l.tickets[f.StreamID]; t != nil {
			t.refused = max(t.refused, f.StreamID)
		}
	case f.Type == http2.FrameGoAway && f.Length >= 8:
		last := f.words[0] & math.MaxInt32
		if http2.ErrCode(f.words[1]) != http2.ErrCodeNo {
			// An origin that fails a connection's first request would fail it on the next too.
			last = max(last, 1)
		}
		l.lastHandled = min(l.lastHandled, last)
	}
}

// takeTurn waits until a request may be sent. The ticket must be closed.
func (l *ledger) takeTurn(ctx context.Context) (*ticket, error) {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.opening = &ticket{ledger: l}
	return l.opening, nil
}

// endTurn lets the next request go, once this one's head is written. It may be called again.
func (t *ticket) endTurn() {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opening == t {
		l.opening = nil
		<-l.turn
	}
}

func (t *ticket) close() {
	t.endTurn()
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stream := range t.streams {
		delete(l.tickets, stream)
	}
}

// wasSent reports whether any of the request may have been written.
func (t *ticket) wasSent() bool {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	return len(t.streams) > 0
}

// wasTurnedAway reports whether the origin has promised that it did not handle the request.
func (t *ticket) wasTurnedAway() bool {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if len(t.streams) == 0 {
		return false
	}
	own := t.streams[len(t.streams)-1]
	return own == t.refused || own > t.ledger.lastHandled
}
