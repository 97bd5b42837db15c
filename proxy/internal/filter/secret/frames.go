package secret

import (
	"encoding/binary"
	"strings"
)

const lengthBytes = 4

// frames follows a stream of messages that each start with their length. Such a message
// need not end in a line break, and its client may wait for it before it sends the next.
type frames struct {
	headBytes  int  // The head ends with the length.
	countsHead bool // The length includes the head.

	head []byte // as much as has come
	left int64  // of the message, once its head is whole
}

// framesOf returns nil for a type that has no such messages.
func framesOf(contentType string) *frames {
	switch {
	case strings.HasPrefix(contentType, "application/grpc"),
		strings.HasPrefix(contentType, "application/connect+"):
		return &frames{headBytes: 1 + lengthBytes}
	case strings.HasPrefix(contentType, "application/vnd.amazon.eventstream"):
		return &frames{headBytes: lengthBytes, countsHead: true}
	}
	return nil
}

// lastEnd takes the next bytes of the stream. It returns the place in them after the last
// message that they complete, or 0.
func (f *frames) lastEnd(data []byte) int {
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

func (f *frames) addToHead(b byte) {
	f.head = append(f.head, b)
	if len(f.head) < f.headBytes {
		return
	}
	f.left = int64(binary.BigEndian.Uint32(f.head[f.headBytes-lengthBytes:]))
	if f.countsHead {
		f.left -= int64(f.headBytes)
	}
}
