package budget

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestSpoolPassesBytesOnAndGivesItsMemoryBack(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	sent := make([]byte, 40*chunkBytes+7)
	_, _ = random.Read(sent) // It cannot fail.
	b := New(2 * int64(len(sent)))
	s := b.NewSpool("", func() { t.Error("the spool lost its memory") })
	broken := errors.New("broken")
	go func() {
		for rest := sent; len(rest) > 0; {
			n, _ := s.Write(rest[:min(len(rest), rand.New(random).IntN(3*chunkBytes))])
			rest = rest[n:]
		}
		s.End(broken)
	}()
	got, err := io.ReadAll(iotest.HalfReader(s))
	assert.Equal(t, "the end", err, broken)
	assert.Equal(t, "the bytes are the same", bytes.Equal(got, sent), true)
	assert.Equal(t, "bytes held for the last chunk", b.used, chunkBytes)
	s.Close()
	assert.Equal(t, "bytes held", b.used, 0)
}

func TestSpoolWithoutMemoryStillTakesEveryWrite(t *testing.T) {
	b := New(4 * chunkBytes)
	losses := map[string]int{}
	open := func(name string) *Spool { return b.NewSpool("", func() { losses[name]++ }) }
	stalled := open("stalled")
	greedy := open("greedy")
	closed := open("closed")
	closed.Close()
	for _, s := range []*Spool{stalled, greedy, greedy, greedy, stalled, closed} {
		n, err := s.Write(make([]byte, 2*chunkBytes))
		assert.Must(t, err)
		assert.Equal(t, "bytes taken", n, 2*chunkBytes)
	}
	for name, s := range map[string]*Spool{"stalled": stalled, "greedy": greedy} {
		s.End(nil)
		_, err := s.Read(make([]byte, 1))
		assert.Equal(t, "a read of "+name, err, ErrEvicted)
		assert.Equal(t, "losses of "+name, losses[name], 1)
	}
	assert.Equal(t, "losses of a closed spool", losses["closed"], 0)
	assert.Equal(t, "bytes held", b.used, 0)
}
