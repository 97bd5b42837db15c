package forward

import (
	"context"
	"io"
	"slices"

	"github.com/fetchgate/fetchgate/internal/budget"
)

// This file is the client's side of a fetch, which no origin can see.

const (
	spoolBudgetBytes = 128 << 20
	// largeDecoderBytes is what a reply of any size can make a brotli or zstd decoder take.
	largeDecoderBytes  = 17 << 20
	decoderBudgetBytes = 3 * largeDecoderBytes
)

// FetchMemory is where the answers of fetches wait for their clients.
type FetchMemory struct {
	spools *budget.Budget
	// A decoder waits for room. In the spools' budget it would leave them none.
	decoders *budget.Budget
}

// NewFetchMemory returns a FetchMemory that is wholly free.
func NewFetchMemory() *FetchMemory {
	return &FetchMemory{spools: budget.New(spoolBudgetBytes), decoders: budget.New(decoderBudgetBytes)}
}

// NewSpool returns memory from r.Fetch, which is given back when the exchange ends. If it
// is taken away before that, the client is cut off.
func (r *Request) NewSpool() *budget.Spool {
	spool := r.Fetch.spools.NewSpool(r.Flow.Role(), r.evictReply)
	context.AfterFunc(r.Context, func() { spool.Close() })
	return spool
}

func (r *Request) evictReply() {
	r.Evict(OutOfMemory("the memory for replies under links, which was full while this one waited"))
}

// A fetchedBody is the decoded body of a fetch. It bounds the size that the body unpacks
// to, and the memory of its decoder.
type fetchedBody struct {
	source         io.Reader
	request        *Request
	hasLargeWindow bool
	hold           *budget.Hold // of that window, from the first read
	size           int64
}

// newFetchedBody takes a decoded body, and the codings that it came with.
func newFetchedBody(out *Request, body io.Reader, codings []string) *fetchedBody {
	isLarge := func(coding string) bool { return decoders[coding].hasLargeWindow }
	return &fetchedBody{source: body, request: out, hasLargeWindow: slices.ContainsFunc(codings, isLarge)}
}

func (b *fetchedBody) Read(p []byte) (int, error) {
	if b.hasLargeWindow && b.hold == nil {
		r := b.request
		b.hold = r.Fetch.decoders.Open(r.Flow.Role(), r.evictReply)
		context.AfterFunc(r.Context, b.hold.Release)
		if err := b.hold.Grow(r.Context, largeDecoderBytes); err != nil {
			return 0, err
		}
	}
	n, err := b.source.Read(p)
	if b.hold != nil {
		b.hold.Moved(n)
	}
	b.size += int64(n)
	if b.size > maxFetchBytes {
		return 0, errFetchTooLarge
	}
	return n, err
}
