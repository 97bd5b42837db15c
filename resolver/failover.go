package resolver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// ask returns the first usable reply to q. It begins with the last server that
// worked, and starts the next attempt when one fails or is slow. Slow attempts
// keep listening. All their sockets are closed when it returns.
func (r *Resolver) ask(ctx context.Context, q dns.Question) (*dns.Msg, error) {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	type attempt struct {
		server int
		reply  *dns.Msg
		err    error
	}
	first, total := int(r.preferred.Load()), rounds*len(r.servers)
	done := make(chan attempt, total)
	faults := make([]error, len(r.servers))
	for started, failed := 0, 0; failed < total; {
		var slow <-chan time.Time
		if started < total {
			server := (first + started) % len(r.servers)
			started++
			if faults[server] == nil {
				faults[server] = errNoReply
			}
			wg.Go(func() {
				reply, err := exchange(ctx, r.servers[server], q)
				done <- attempt{server, reply, err}
			})
			slow = time.After(r.hedge)
		}
		select {
		case a := <-done:
			if a.err == nil {
				r.preferred.Store(int64(a.server))
				return a.reply, nil
			}
			if ctx.Err() != nil {
				return nil, r.summary(faults) // a.err only says that we closed the socket
			}
			faults[a.server] = a.err
			failed++
		case <-slow:
		case <-ctx.Done():
			return nil, r.summary(faults)
		}
	}
	return nil, r.summary(faults)
}

var errNoReply = errors.New("no reply in time")

// summary says on one line what went wrong with each server that was asked.
func (r *Resolver) summary(faults []error) error {
	var parts []string
	for i, err := range faults {
		if err != nil {
			parts = append(parts, fmt.Sprintf("server %s: %v", r.servers[i], err))
		}
	}
	return errors.New(strings.Join(parts, "; "))
}
