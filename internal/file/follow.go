package file

import (
	"context"
	"os"
	"time"
)

// A Follower is a [Watcher], or something that has one.
type Follower interface {
	Poll()
	Reread()
}

// Follow polls followers until ctx ends. On a signal it has them reread, in order.
func Follow(ctx context.Context, signals <-chan os.Signal, followers ...Follower) {
	ticker := time.NewTicker(PollEvery)
	defer ticker.Stop()
	for {
		step := Follower.Poll
		select {
		case <-ctx.Done():
			return
		case <-signals:
			step = Follower.Reread
		case <-ticker.C:
		}
		for _, follower := range followers {
			step(follower)
		}
	}
}
