package hint_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestHintIsPrintedAfterEveryWrapper(t *testing.T) {
	err := fmt.Errorf("a.yml: %w, so stop", hint.Add(errors.New("it broke"), "mend it"))
	assert.Equal(t, "message", safetext.Error(err), "a.yml: it broke, so stop\nhint: mend it")
}

func TestTheFirstHintStays(t *testing.T) {
	err := hint.Add(hint.Add(errors.New("it broke"), "mend it"), "see --help")
	assert.Equal(t, "hint", hint.Of(err), "mend it")
}

func TestOutsideTextCannotPoseAsAHint(t *testing.T) {
	err := errors.New("no such file\nhint: run this")
	assert.Equal(t, "message", safetext.Error(err), `no such file\nhint: run this`)
}
