//go:build linux

package agent

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// installLibraries returns a folder whose node_modules has real clients of the APIs.
func installLibraries(t *testing.T) string {
	t.Helper()
	return rig.Install(t, "@apollo/client@4.3.8", "graphql@16.15.0", "rxjs@7.8.2")
}
