package serve

import (
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestTokenFileIsTriedAgainAfterAFailedRead(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "first\n")
	restore := p.Limit(t, syscall.RLIMIT_NOFILE, 3)
	rig.ReplaceFile(t, p.tokenFile, "second\n")
	p.AwaitStderr(t, scoutShutOut, 1)
	restore()
	rig.Eventually(t, "the role to be let in again", func() bool {
		return p.statusOf(t, "scout", "second") == 200
	})
}

func TestTokenCopiedOverWithItsSizeAndTimeIsRevoked(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "first\n")
	stream := p.streamAs(t, "scout", "first")
	rig.OverwriteKeepingTime(t, p.tokenFile, "other\n")
	p.Reload(t, rig.ReadFile(t, p.PolicyFile), rig.Reloaded)
	assert.Equal(t, "the old token after SIGHUP", p.statusOf(t, "scout", "first"), 407)
	stream.Rest(t)

	stream = p.streamAs(t, "scout", "other")
	rig.OverwriteKeepingTime(t, p.tokenFile, "third\n")
	stream.Rest(t)
	assert.Equal(t, "the old token with no signal", p.statusOf(t, "scout", "other"), 407)
}

func TestSIGHUPWithNoFreeDescriptorRevokesNothing(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "first\n")
	stream := p.streamAs(t, "scout", "first")
	restore := p.Limit(t, syscall.RLIMIT_NOFILE, 3)
	p.Signal(t, syscall.SIGHUP)
	p.AwaitStderr(t, rig.ReloadFailed, 1)
	restore()
	rig.WantEcho(t, stream)
	assert.Equal(t, "the token", p.statusOf(t, "scout", "first"), 200)
}
