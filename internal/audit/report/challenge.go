package report

import (
	"bytes"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	// noLogin is the detail that tells a missing login from a wrong one, in every release.
	noLogin = "there is no Basic login"

	// answerTime keeps a later connection from the same port from passing for an answer.
	answerTime = time.Minute

	// A challenge past either of these limits counts as a refusal.
	maxChallenges     = 4096
	maxChallengeBytes = 2048
)

// challenges finds the 407s that a client answered by logging in on the same
// connection. git always asks without its login first.
type challenges struct {
	next     func(entry)
	queue    []*entry          // the latest challenges, oldest first
	byClient map[string]*entry // those that have not been passed on
}

// newChallenges returns a stage that passes every record to next. It holds a
// challenge back until it knows whether that was answered.
func newChallenges(next func(entry)) *challenges {
	return &challenges{next: next, byClient: map[string]*entry{}}
}

// add reads the log's next record.
func (c *challenges) add(e audit.Entry) {
	if held := c.byClient[e.Client]; held != nil && e.IsDecision() {
		held.answered = answers(e.Record, held.Record)
		c.release(held)
	}
	if !isChallenge(e.Record) || len(e.Raw) > maxChallengeBytes {
		c.next(entry{Entry: e})
		return
	}
	if len(c.queue) == maxChallenges {
		c.release(c.queue[0])
		c.queue = c.queue[1:]
	}
	held := &entry{Entry: audit.Entry{Record: new(*e.Record), Raw: bytes.Clone(e.Raw)}}
	c.queue = append(c.queue, held)
	c.byClient[e.Client] = held
}

// flush passes on the challenges that the log ended without answering.
func (c *challenges) flush() {
	for _, held := range c.queue {
		c.release(held)
	}
}

func (c *challenges) release(held *entry) {
	if c.byClient[held.Client] == held {
		delete(c.byClient, held.Client)
		c.next(*held)
	}
}

func isChallenge(rec *audit.Record) bool {
	return rec.Decision == policy.Denied && rec.Reason == policy.AuthRequired &&
		rec.Detail == noLogin && rec.Client != ""
}

// answers reports whether rec repeats a challenged request with a good login.
func answers(rec, challenge *audit.Record) bool {
	sameTarget := rec.Host == challenge.Host && rec.Port == challenge.Port
	return rec.Role != "" && sameTarget && rec.Time.Sub(challenge.Time).Abs() <= answerTime
}
