//go:build !linux

package rig

import "testing"

// InNamespace skips the test: only Linux has network namespaces.
func InNamespace(t *testing.T, _ ...string) bool {
	t.Helper()
	t.Skip("only Linux has network namespaces")
	return false
}
