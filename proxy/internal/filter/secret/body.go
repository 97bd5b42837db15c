package secret

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
)

// A scrubbedBody holds back the end of an unfinished line, whatever that says. If it held
// only what begins a value, the size of each piece would confirm a guess at the next byte.
// No value has a line break, so an event passes as soon as its last line has come.
type scrubbedBody struct {
	scrubbers func() []*scrubber
	source    io.Reader
	framing   *framing // nil unless the body is a stream of binary messages

	held       []byte // as it was read
	heldMasked int    // how much of held belongs to an echo that began before it
	found      []span
	spare      []byte // scrubbed bytes that did not fit the caller's buffer
	err        error
}

// Read returns no bytes if all that has come is held back, so that the head can go alone.
func (b *scrubbedBody) Read(p []byte) (int, error) {
	if len(b.spare) == 0 && b.err == nil {
		if len(p) > len(b.held) {
			n := b.fill(p)
			return n, b.err
		}
		buf := make([]byte, len(b.held)+len(p))
		b.spare = buf[:b.fill(buf)]
	}
	if len(b.spare) == 0 {
		return 0, b.err
	}
	n := copy(p, b.spare)
	b.spare = b.spare[n:]
	return n, nil
}

// fill reads once into buf, behind the held bytes, and returns how much may be passed on.
func (b *scrubbedBody) fill(buf []byte) int {
	heldBefore := copy(buf, b.held)
	n, err := b.source.Read(buf[heldBefore:])
	b.err = err
	text := buf[:heldBefore+n]
	scrubbers := b.scrubbers() // A secret may have changed while the read waited.

	// If the body breaks off, what is held may be the start of a value, and is dropped.
	ready := len(text)
	if !errors.Is(err, io.EOF) {
		ready = b.settled(text, scrubbers)
	}
	b.held = append(b.held[:0], text[ready:]...)
	if ready == 0 {
		return 0
	}

	b.found = append(b.found[:0], span{0, b.heldMasked})
	for _, s := range scrubbers {
		b.found = s.find(text, b.found)
	}
	b.heldMasked = 0
	for _, echo := range b.found {
		overwrite(text[echo.start:echo.end])
		if echo.start <= ready {
			b.heldMasked = max(b.heldMasked, echo.end-ready)
		}
	}
	return ready
}

// settled returns how much of text cannot be part of an echo that is still arriving.
func (b *scrubbedBody) settled(text []byte, scrubbers []*scrubber) int {
	longest := 0
	for _, s := range scrubbers {
		longest = max(longest, s.longest)
	}
	// Waiting for twice the longest echo keeps a trickle from being searched again and again.
	from := max(len(text)-2*longest, 0)
	ready := from + printable.startOfLastRun(text[from:])
	if len(text)-ready == 2*longest {
		ready = len(text) - longest
	}
	if b.framing != nil {
		if end := b.framing.lastEnd(text[len(b.held):]); end > 0 {
			ready = max(ready, len(b.held)+end)
		}
	}
	return ready
}

const lengthBytes = 4

// A framing follows a stream of messages that each start with their length. Such a message
// need not end in a line break, and its client may wait for it before it sends the next.
type framing struct {
	headBytes  int  // The head ends with the length.
	countsHead bool // The length includes the head.

	head []byte // as much as has come
	left int64  // of the message, once its head is whole
}

// framingOf returns nil for a type that has no such messages.
func framingOf(contentType string) *framing {
	switch {
	case strings.HasPrefix(contentType, "application/grpc"),
		strings.HasPrefix(contentType, "application/connect+"):
		return &framing{headBytes: 1 + lengthBytes}
	case strings.HasPrefix(contentType, "application/vnd.amazon.eventstream"):
		return &framing{headBytes: lengthBytes, countsHead: true}
	}
	return nil
}

// lastEnd takes the next bytes of the stream. It returns the offset in them after the last
// message that they complete, or 0.
func (f *framing) lastEnd(data []byte) int {
	end := 0
	for at := 0; at < len(data); {
		if len(f.head) < f.headBytes {
			f.addToHead(data[at])
			at++
		} else {
			n := min(f.left, int64(len(data)-at))
			f.left -= n
			at += int(n)
		}
		if len(f.head) == f.headBytes && f.left <= 0 {
			f.head = f.head[:0]
			end = at
		}
	}
	return end
}

func (f *framing) addToHead(b byte) {
	f.head = append(f.head, b)
	if len(f.head) < f.headBytes {
		return
	}
	f.left = int64(binary.BigEndian.Uint32(f.head[f.headBytes-lengthBytes:]))
	if f.countsHead {
		f.left -= int64(f.headBytes)
	}
}
