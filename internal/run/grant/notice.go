package grant

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxNotices = 5
	// noticeDelay lets a command that the refusal ends do so, since a grant is then of no use.
	noticeDelay = 2 * time.Second
)

// Notices returns a function that tells the user of a grant that would cure a refusal, because
// curl and Node show only a refused tunnel's status. It is silent once ctx has ended, and
// unless standard error is a terminal that no program draws on.
func Notices(ctx context.Context, say safetext.Printer) func(policy.Grant) {
	var mu sync.Mutex
	var seen []policy.Grant
	return func(g policy.Grant) {
		mu.Lock()
		defer mu.Unlock()
		if len(seen) == maxNotices || slices.Contains(seen, g) {
			return
		}
		seen = append(seen, g)
		time.AfterFunc(noticeDelay, func() {
			if ctx.Err() == nil && showsLines() {
				say("refused %s; to allow that, run in another terminal:  %s", describe(g), g.Command())
			}
		})
	}
}
