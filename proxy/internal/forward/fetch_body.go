package forward

import (
	"context"
	"io"
	"slices"

	"github.com/fetchgate/fetchgate/proxy/internal/budget"
)

// This file is the client's side of a fetch, which no origin can see.

// unpacking bounds the brotli and zstd decoders, each of which can take 17 MiB for a reply
// of any size. Its slots are held only while the proxy works, so no peer can keep one.
var unpacking = make(chan struct{}, 2)

// NewSpool returns memory from r.Fetch, which is given back when the exchange ends. If it
// is taken away before that, the client is cut off.
func (r *Outgoing) NewSpool() *budget.Spool {
	spool := r.Fetch.NewSpool(r.Flow.Role(), func() {
		r.Evict(OutOfMemory("the memory for replies under links, which was full while this one waited"))
	})
	context.AfterFunc(r.Context, func() { spool.Close() })
	return spool
}

// newFetchedBody takes a decoded body, and the codings that it came with. It bounds the
// size that the body unpacks to, and the memory of its decoder.
func newFetchedBody(out *Outgoing, decoded io.Reader, codings []string) io.Reader {
	body := &boundedBody{source: decoded, left: maxFetchBytes, tooLarge: errFetchTooLarge}
	if slices.ContainsFunc(codings, func(coding string) bool { return decoders[coding].hasLargeWindow }) {
		return &unpackedBody{source: body, request: out}
	}
	return body
}

// An unpackedBody is decoded in one go, once the origin has sent all of it. So its decoder
// waits for neither the origin nor the client.
type unpackedBody struct {
	source  io.Reader
	request *Outgoing
	whole   *budget.Spool // nil until the first read
}

func (b *unpackedBody) Read(p []byte) (int, error) {
	if b.whole == nil {
		b.whole = b.request.NewSpool()
		b.whole.End(b.unpack())
	}
	return b.whole.Read(p)
}

func (b *unpackedBody) unpack() error {
	ctx := b.request.Context
	select {
	case <-b.request.fetched:
	case <-ctx.Done():
		return ctx.Err()
	}
	unpacking <- struct{}{}
	defer func() { <-unpacking }()
	_, err := b.whole.Fill(b.source)
	return err
}
