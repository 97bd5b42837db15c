package api

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/test/assert"
)

const testLimit = 1 << 20

// unsizedBody returns a body, and a context that ends with the refusal if it is evicted.
func unsizedBody(t *testing.T, b *budget.Budget, source io.Reader) (*body, context.Context) {
	ctx, cancel := context.WithCancelCause(t.Context())
	r := &forward.Outgoing{Flow: &flow.Flow{}, Context: ctx}
	r.Evict = cancel
	r.Body = source
	r.Length = -1
	return &body{request: r, limit: testLimit, budget: b}, ctx
}

// take takes bytes from the budget as a further call would, and gives them back.
func take(t *testing.T, b *budget.Budget, bytes int) {
	hold := b.Open("", func() {})
	defer hold.Release()
	assert.Must(t, hold.Grow(t.Context(), bytes))
}

func TestOnlyABodyThatDribblesIsEvicted(t *testing.T) {
	for piece, want := range map[int]error{1: errEvicted, 20_000: nil} {
		synctest.Test(t, func(t *testing.T) {
			source, client := io.Pipe()
			defer client.Close()
			b := budget.New(testLimit)
			held, ctx := unsizedBody(t, b, source)
			go func() { _, _ = held.All() }()
			_, err := client.Write(make([]byte, 70_000))
			assert.Must(t, err)
			for range 10 {
				time.Sleep(time.Second)
				_, err = client.Write(make([]byte, piece))
				assert.Must(t, err)
			}
			take(t, b, testLimit/2)
			assert.Equal(t, "the refusal while there is room", context.Cause(ctx), nil)
			take(t, b, testLimit)
			assert.Equal(t, "the refusal", context.Cause(ctx), want)
		})
	}
}

func TestHeldBodyIsEvictedOnlyWhileItsOriginStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(testLimit)
		read := func() (*body, context.Context) {
			held, ctx := unsizedBody(t, b, strings.NewReader(strings.Repeat("a", 4*freeBytes)))
			_, err := held.All()
			assert.Must(t, err)
			return held, ctx
		}
		held, ctx := read()
		time.Sleep(time.Minute)
		take(t, b, testLimit)
		assert.Equal(t, "the refusal while it is judged", context.Cause(ctx), nil)

		assert.Must(t, held.handOver())
		for range 4 {
			time.Sleep(time.Second)
			take(t, b, testLimit)
			_, err := io.CopyN(io.Discard, held.request.Body, freeBytes)
			assert.Must(t, err)
		}
		time.Sleep(time.Minute)
		take(t, b, testLimit)
		assert.Equal(t, "the refusal while it is sent and answered", context.Cause(ctx), nil)

		held, ctx = read()
		assert.Must(t, held.handOver())
		time.Sleep(time.Minute)
		take(t, b, testLimit)
		assert.Equal(t, "the refusal while it is not sent", context.Cause(ctx), errEvicted)
	})
}
