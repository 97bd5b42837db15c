package direct

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
