package origin

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestUnansweredUploadsLeaveRoomToReplayAnother(t *testing.T) {
	body := make([]byte, 1<<20)
	send := func(role string) *replayBuffer {
		r := &Request{Body: bytes.NewReader(body), Length: int64(len(body))}
		b := newReplayBuffer(t.Context(), role, r)
		t.Cleanup(b.stopKeeping)
		_, err := io.Copy(io.Discard, b.newReader())
		assert.Must(t, err)
		return b
	}
	modest := send("factory")
	stalest := send("scout")
	for range 2 * maxSharedReplayBytes / len(body) {
		send("scout")
	}
	again, err := io.ReadAll(send("scout").newReader())
	assert.Must(t, err)
	assert.Equal(t, "the newest, sent again", len(again), len(body))
	assert.Equal(t, "another role's is kept", modest.canReplay(), true)
	assert.Equal(t, "the stalest is kept", stalest.canReplay(), false)
}

func TestBodyThatLostItsStartIsNotSentAgain(t *testing.T) {
	b := newReplayBuffer(t.Context(), "", &Request{Body: twoReads("start", "rest"), Length: -1})
	_, err := b.newReader().Read(make([]byte, 100))
	assert.Must(t, err)
	b.stopKeeping()
	again, err := io.ReadAll(b.newReader())
	assert.Equal(t, "what is sent", string(again), "")
	assert.Equal(t, "the error", err, errNotKept)
}

func TestEarlierAttemptTakesNothingFromALaterOne(t *testing.T) {
	b := newReplayBuffer(t.Context(), "", &Request{Body: twoReads("start", "rest"), Length: -1})
	t.Cleanup(b.stopKeeping)
	earlier := b.newReader()
	_, err := earlier.Read(make([]byte, 100))
	assert.Must(t, err)
	later := b.newReader()
	_, err = earlier.Read(make([]byte, 100))
	assert.Equal(t, "the earlier one's error", err, errAttemptEnded)
	again, err := io.ReadAll(later)
	assert.Must(t, err)
	assert.Equal(t, "what is sent", string(again), "startrest")
}

func twoReads(first, second string) io.Reader {
	return io.MultiReader(strings.NewReader(first), strings.NewReader(second))
}
