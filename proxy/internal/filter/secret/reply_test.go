package secret

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestReplyKeepsItsOwnValueThroughManyRotations(t *testing.T) {
	var e knownValues
	e.learn([]string{"value-00"})
	inFlight := e.reply()
	for i := 1; i <= 20; i++ {
		e.learn([]string{fmt.Sprintf("value-%02d", i)})
	}
	got, err := io.ReadAll(inFlight.Body(strings.NewReader("value-00 value-15 value-16 value-20")))
	assert.Must(t, err)
	assert.Equal(t, "body", string(got), "******** value-15 ******** ********")
}
