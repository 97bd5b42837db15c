package hello

import (
	"bytes"
	"crypto/sha256"
	"sync"
)

// retryRandom marks a ServerHello as a HelloRetryRequest (RFC 8446, 4.1.3).
var retryRandom = sha256.Sum256([]byte("HelloRetryRequest"))

// A Guard follows a handshake past its first ClientHello. A server may ask for
// a second one, and would then route on the name in that.
//
// FromServer and FromClient each belong to one goroutine.
type Guard struct {
	check func(Hello) error

	answered chan struct{} // closed once retry is known
	once     sync.Once
	retry    bool

	server      []byte // It is the start of a record that has not all arrived.
	serverHello []byte // It is the part of the ServerHello in earlier records.

	client  []byte // bytes held back
	passing int    // bytes left of a record that is being let through
	second  parser
}

// NewGuard returns a Guard that gives a second ClientHello to check.
func NewGuard(check func(Hello) error) *Guard {
	return &Guard{check: check, answered: make(chan struct{})}
}

// FromServer must see each chunk from the server before the client does, until
// it reports done.
func (g *Guard) FromServer(chunk []byte) (done bool) {
	const randomStart = messageHeaderBytes + 2
	const randomEnd = randomStart + len(retryRandom)
	if len(g.server) > 0 {
		chunk = append(g.server, chunk...)
	}
	for len(chunk) > 0 {
		mayPrecedeHello := chunk[0] >= recordChangeCipher && chunk[0] <= recordHandshake
		if !mayPrecedeHello || len(chunk) > 1 && chunk[1] != majorVersion {
			g.answer(false)
			return true
		}
		if len(chunk) < recordHeaderBytes {
			break
		}
		size := recordSize(chunk)
		if chunk[0] == recordHandshake {
			body := chunk[recordHeaderBytes:min(size, len(chunk), recordHeaderBytes+randomEnd)]
			message := append(g.serverHello, body...)
			if len(message) >= randomEnd {
				hasRetryRandom := bytes.Equal(message[randomStart:randomEnd], retryRandom[:])
				g.answer(message[0] == messageServerHello && hasRetryRandom)
				return true
			}
			if len(chunk) >= size {
				g.serverHello = message
			}
		}
		if len(chunk) < size {
			break
		}
		chunk = chunk[size:]
	}
	g.server = bytes.Clone(chunk)
	return false
}

// ServerGone releases a FromClient that waits for an answer that will not come.
// Not knowing counts as a retry, so that nothing unchecked passes.
func (g *Guard) ServerGone() { g.answer(true) }

// answer records whether the server asked for a retry. Only its first call counts.
func (g *Guard) answer(retry bool) {
	g.once.Do(func() {
		g.retry = retry
		g.server = nil
		g.serverHello = nil
		close(g.answered)
	})
}

// FromClient takes each chunk after the first hello, and returns what may be
// forwarded now. Once it reports done, the rest of the stream may follow unseen.
func (g *Guard) FromClient(chunk []byte) (forward []byte, done bool, err error) {
	if len(g.client) > 0 {
		chunk = append(g.client, chunk...)
	}
	select {
	case <-g.answered:
		if !g.retry {
			return chunk, true, nil
		}
	default:
	}

	// Early data and the like may come first, and cannot hold a hello.
	n := 0
	for n < len(chunk) {
		if g.passing == 0 {
			if kind := chunk[n]; kind != recordChangeCipher && kind != recordAlert && kind != recordData {
				return g.secondHello(chunk, n)
			}
			if len(chunk)-n < recordHeaderBytes {
				break
			}
			g.passing = recordSize(chunk[n:])
		}
		step := min(g.passing, len(chunk)-n)
		n += step
		g.passing -= step
	}
	g.client = bytes.Clone(chunk[n:])
	return chunk[:n], false, nil
}

// secondHello judges chunk from start on, once the server has said whether
// it wants another hello.
func (g *Guard) secondHello(chunk []byte, start int) (forward []byte, done bool, err error) {
	<-g.answered
	if !g.retry {
		return chunk, true, nil
	}
	if start > 0 || len(g.client) == 0 {
		g.client = bytes.Clone(chunk[start:]) // The caller reuses its buffer.
	} else {
		g.client = chunk
	}
	h, complete, err := g.second.Read(g.client)
	if err == nil && complete {
		err = g.check(h)
	}
	switch {
	case err != nil:
		return nil, false, err
	case complete:
		return chunk, true, nil
	}
	return chunk[:start], false, nil
}
