package main

import (
	"slices"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

// A summarizer counts records on their way to the log, since the command could
// rewrite the file.
type summarizer struct {
	summary *report.Summary
	denied  atomic.Bool
	parent  parentCauses
	// needsHostsFile is set once a name has failed that /etc/hosts knows.
	needsHostsFile atomic.Bool
}

func (r *summarizer) add(rec *audit.Record) {
	cutByRule := slices.Contains([]policy.Reason{policy.LimitExceeded, policy.SNIMismatch}, rec.Reason)
	if rec.Decision == policy.Denied || cutByRule {
		r.denied.Store(true)
	}
	if rec.Setting == policy.HostsFileSetting {
		r.needsHostsFile.Store(true)
	}
	if worthListing(rec) {
		r.summary.Add(rec)
		r.parent.add(rec)
	}
}

// lines returns what run prints when its command has ended.
func (r *summarizer) lines() []string {
	lines := r.summary.Lines(summaryLines)
	if r.needsHostsFile.Load() {
		lines = append(lines, "hint for unresolvable: "+resolver.HostsHint)
	}
	return append(lines, r.parent.lines()...)
}

// worthListing leaves out the records in which nothing stopped the command.
func worthListing(rec *audit.Record) bool {
	switch rec.Reason {
	case policy.ClientClosed, policy.Shutdown:
		return false // The command hung up, or ended, in the middle of a request.
	case policy.Idle:
		return rec.Method != "" // An idle tunnel is most often a spare one in a client's pool.
	}
	return rec.Event != audit.Close || rec.Reason != ""
}
