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

// challenges holds back each 407 until it is known whether the client answered it, by logging
// in on the same connection. git always asks without its login first.
type challenges struct {
	queue    []*entry          // the latest challenges, oldest first
	byClient map[string]*entry // those that have not been counted
}

// countOrHold counts the log's next record, unless that is a challenge.
func (r *run) countOrHold(e audit.Entry) {
	c := &r.challenges
	if held := c.byClient[e.Client]; held != nil && e.IsDecision() {
		held.answered = answers(e.Record, held.Record)
		r.release(held)
	}
	if !isChallenge(e.Record) || len(e.Raw) > maxChallengeBytes {
		r.count(entry{Entry: e})
		return
	}
	if len(c.queue) == maxChallenges {
		r.release(c.queue[0])
		c.queue = c.queue[1:]
	}
	held := &entry{Entry: audit.Entry{Record: new(*e.Record), Raw: bytes.Clone(e.Raw)}}
	c.queue = append(c.queue, held)
	c.byClient[e.Client] = held
}

// release counts a challenge, unless that has been done.
func (r *run) release(held *entry) {
	if r.challenges.byClient[held.Client] == held {
		delete(r.challenges.byClient, held.Client)
		r.count(*held)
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
