package sandbox

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestPIDMaxIsTheMachinesOnAnOlderKernel(t *testing.T) {
	for release, isOwn := range map[string]bool{
		"5.15.167.4-microsoft-standard-WSL2": false,
		"6.8.0-51-generic":                   false,
		"6.13.12":                            false,
		"6.14.0-1012-azure":                  true,
		"7.0":                                true,
		"unknown":                            false,
	} {
		assert.Equal(t, release, hasOwnPIDMax(release), isOwn)
	}
}
