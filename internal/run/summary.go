package run

import (
	"fmt"
	"sync"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

const summaryLines = 10

// networkReasons are the failures that a setting of fetchgate's may explain.
var networkReasons = []policy.Reason{policy.ConnectFailed, policy.DNSFailure, policy.Unresolvable}

// A summarizer counts records on their way to the log, since the command could
// rewrite the file.
type summarizer struct {
	mu      sync.Mutex
	summary *report.Brief
	refused bool
	// needsHostsFile is set once a name has failed that /etc/hosts knows.
	needsHostsFile bool
	// parentCauses has, for each reason, the first failure that a parent proxy or the lack
	// of one explains. The summary's own lines give only the reason.
	parentCauses map[policy.Reason]string
}

func newSummarizer(p *policy.Policy, policyFile string) (*summarizer, error) {
	brief, err := report.NewBrief(p, policyFile)
	return &summarizer{summary: brief, parentCauses: map[policy.Reason]string{}}, err
}

func (s *summarizer) add(rec *audit.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cutByRule := rec.Reason == policy.LimitExceeded || rec.Reason == policy.SNIMismatch
	if rec.Decision == policy.Denied || cutByRule {
		s.refused = true
	}
	if rec.Setting == policy.HostsFileSetting {
		s.needsHostsFile = true
	}
	if !worthListing(rec) {
		return
	}
	s.summary.Add(rec)
	if rec.Setting == policy.ParentProxySetting && s.parentCauses[rec.Reason] == "" {
		s.parentCauses[rec.Reason] = rec.Detail
	}
}

// sawRefusal reports whether the policy has refused or cut anything.
func (s *summarizer) sawRefusal() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

// grants returns a line for each host that the user has added.
func (s *summarizer) grants() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summary.Grants()
}

// lines returns what run prints when its command has ended.
func (s *summarizer) lines() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.summary.Lines(summaryLines)
	if s.needsHostsFile {
		lines = append(lines, "hint for unresolvable: "+resolver.HostsHint)
	}
	for _, reason := range networkReasons {
		if cause := s.parentCauses[reason]; cause != "" {
			lines = append(lines, fmt.Sprintf("hint for %s: %s", reason, cause))
		}
	}
	return lines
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
