package run

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

const summaryLines = 10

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

// parentCauses keeps, for each reason, the first failure that a parent proxy or the
// lack of one explains. The summary's own lines give only the reason.
type parentCauses struct {
	mu     sync.Mutex
	causes map[policy.Reason]string
}

var networkReasons = []policy.Reason{policy.ConnectFailed, policy.DNSFailure, policy.Unresolvable}

func (p *parentCauses) add(rec *audit.Record) {
	if rec.Setting != policy.ParentProxySetting {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.causes == nil {
		p.causes = map[policy.Reason]string{}
	}
	if p.causes[rec.Reason] == "" {
		p.causes[rec.Reason] = rec.Detail
	}
}

func (p *parentCauses) lines() (lines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, reason := range networkReasons {
		if cause := p.causes[reason]; cause != "" {
			lines = append(lines, safetext.Line("hint for "+string(reason)+": "+cause))
		}
	}
	return lines
}
