package backlog

import (
	"fmt"
	"slices"
)

// An Outcome is what becomes of a proposal.
type Outcome string

// The outcomes.
const (
	Added     Outcome = "added"
	Duplicate Outcome = "duplicate"
	OverCap   Outcome = "over the cap"
	Rejected  Outcome = "rejected"
)

// A Plan gives every proposal an outcome.
type Plan struct {
	Proposals []*Proposal
	Cap       int
	distinct  int // valid, and no repeat of an earlier line
	// These count the kinds of duplicate that came before the cap was reached.
	skipped   map[string]int
	skipOrder []string // by first appearance
}

// triage plans what to add to f, from proposals that a gate has judged.
func triage(proposals []*Proposal, f *File, posts map[string]string, maxAdd int) *Plan {
	plan := &Plan{Proposals: proposals, Cap: maxAdd, skipped: map[string]int{}}
	earlier := map[string]int{} // the line of each title token
	added := 0
	for _, p := range proposals {
		if p.Refusal != nil {
			p.Outcome = Rejected
			continue
		}
		if line, seen := lookUp(earlier, tokens(p.Title)); seen {
			p.Outcome = Duplicate
			p.DuplicateOf = fmt.Sprintf("line %d", line)
			continue
		}
		for _, t := range tokens(p.Title) {
			earlier[t] = p.Line
		}
		plan.distinct++

		switch kind, of := original(p.Title, f, posts); {
		case kind != "":
			p.Outcome = Duplicate
			p.DuplicateOf = of
			if added < maxAdd {
				plan.countSkip(kind)
			}
		case added < maxAdd:
			added++
			p.Outcome = Added
			p.ID = fmt.Sprintf("WIRE-%03d", f.lastID+int64(added))
		default:
			p.Outcome = OverCap
		}
	}
	return plan
}

// original finds what a title repeats, and names the kind of match.
func original(title string, f *File, posts map[string]string) (kind, of string) {
	if id, ok := lookUp(f.byFingerprint, fingerprints(title)); ok {
		return "fingerprint", "backlog item " + id
	}
	if id, ok := lookUp(f.byToken, tokens(title)); ok {
		return "backlog_title", "backlog item " + id
	}
	if name, ok := lookUp(posts, tokens(title)); ok {
		return "published", "post " + name
	}
	return "", ""
}

func tokens(title string) []string { return []string{tokenAsTyped(title), token(title)} }

// lookUp returns the value of the first key that the index has.
func lookUp[V string | int](index map[string]V, keys []string) (value V, found bool) {
	for _, key := range keys {
		if value, found := index[key]; found {
			return value, true
		}
	}
	return value, false
}

func (plan *Plan) countSkip(kind string) {
	if plan.skipped[kind] == 0 {
		plan.skipOrder = append(plan.skipOrder, kind)
	}
	plan.skipped[kind]++
}

// With returns the proposals that have an outcome, in the order of their lines.
func (plan *Plan) With(o Outcome) []*Proposal {
	return slices.DeleteFunc(slices.Clone(plan.Proposals), func(p *Proposal) bool { return p.Outcome != o })
}
