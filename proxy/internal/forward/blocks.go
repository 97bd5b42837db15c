package forward

import (
	"io"
	"slices"
)

// streamTypes are sent an event at a time, so their pieces end where their events do.
var streamTypes = []string{"text/event-stream", "application/x-ndjson", "application/jsonl"}

// hideBlocks keeps a client from seeing where the blocks of a compressed body ended. That
// would show how well its guess at a secret compresses beside the value.
func hideBlocks(decoded io.Reader, mediaType string) io.Reader {
	if slices.Contains(streamTypes, mediaType) {
		return decoded
	}
	return fullReader{decoded}
}

// A fullReader fills each buffer. Unlike [io.ReadFull], it tells an end from a break.
type fullReader struct{ source io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.source.Read(p[n:])
		n += more
	}
	return n, err
}
