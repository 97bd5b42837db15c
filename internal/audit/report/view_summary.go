package report

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxGroups   = 500 // for each reason, so that a flood of one cannot push out another
	maxUnlisted = 10000
	maxHosts    = 10000
	topHosts    = 10
)

// A kind is what became of the records in a group.
type kind string

const (
	denied    kind = "deny"
	wouldDeny kind = "would_deny"
	cut       kind = "cut"
	failed    kind = "error"
)

var kinds = []kind{denied, wouldDeny, cut, failed}

type class struct {
	Kind   kind          `json:"kind"`
	Reason policy.Reason `json:"reason"`
}

// general returns one of a bounded number of classes.
func (c class) general() class { return class{c.Kind, known(c.Reason)} }

func (c class) compare(d class) int {
	return cmp.Or(rank(c.Reason)-rank(d.Reason), slices.Index(kinds, c.Kind)-slices.Index(kinds, d.Kind))
}

type groupKey struct {
	class
	Host   string `json:"host"`
	Role   string `json:"role"`
	Secret string `json:"secret,omitempty"`

	detail string // from requestDetail
}

// A sighting is when a group was seen, and its latest record.
type sighting struct {
	span
	ID     string `json:"id"`
	Detail string `json:"detail,omitempty"` // only for credentialReasons and requestReasons

	Operations []string `json:"operations,omitempty"`
}

func (s *sighting) see(rec *audit.Record) {
	if s.add(rec.Time); s.ID == "" || s.Last.Equal(rec.Time) {
		s.ID = clip(rec.ID, maxWordBytes)
		if isAboutCredentials(rec.Reason) {
			s.Detail = clip(rec.Detail, maxDetailBytes)
		}
	}
}

type group struct {
	groupKey
	Count int64 `json:"count"`
	sighting
	Hint string `json:"hint,omitempty"`
}

// A rest counts the records of a class that are in no listed group.
type rest struct {
	class
	Count int64 `json:"count"`
}

type traffic struct {
	Host        string `json:"host"`
	Connections int64  `json:"connections"`
	BytesUp     int64  `json:"bytes_up"`
	BytesDown   int64  `json:"bytes_down"`
}

// A Summary counts records and groups the refusals. It is safe for concurrent use.
type Summary struct {
	mu sync.Mutex
	totals
	groups map[policy.Reason]*tally[groupKey, sighting]
	others map[class]int64
	hosts  tally[string, traffic] // weighted by bytes sent
	line   timeline
	visits visits
	ports  hostPorts
}

type totals struct {
	Records int64 `json:"records"`
	counts
	Cut       int64 `json:"cut"`
	BytesUp   int64 `json:"bytes_up"`
	BytesDown int64 `json:"bytes_down"`
	span
}

// NewSummary returns an empty summary.
func NewSummary() *Summary {
	s := &Summary{groups: map[policy.Reason]*tally[groupKey, sighting]{}, others: map[class]int64{}}
	s.ports = hostPorts{}
	s.hosts.limit = maxHosts
	s.visits.pages.limit = maxVisits
	return s
}

// Take implements View.
func (s *Summary) Take(e Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Records++
	s.add(e.Time)
	switch {
	case e.Event == audit.Links:
		s.visits.addAnswer(e.Record)
	case e.Event == audit.Close:
		s.visits.addAnswer(e.Record)
		s.addClose(e.Record)
	case !e.Answered:
		s.addDecision(e.Record)
	}
}

// Add counts a record. It does not keep rec.
func (s *Summary) Add(rec *audit.Record) { s.Take(Entry{Record: rec}) }

func (s *Summary) addDecision(rec *audit.Record) {
	var one counts
	switch rec.Decision {
	case policy.Allowed:
		one.Allowed++
	case policy.Denied:
		one.Denied = Weight(rec)
		s.addGroup(denied, rec.Reason, rec)
	case policy.Redirected:
		return // The request that follows it is the one that counts.
	default:
		one.Errors = Weight(rec)
		s.addGroup(failed, rec.Reason, rec)
	}
	if rec.WouldDeny != "" {
		one.WouldDeny++
		s.addGroup(wouldDeny, rec.WouldDeny, rec)
	}
	if admittedByLinks(rec) {
		s.visits.addRequest(rec)
	}
	s.ports.add(rec)
	s.counts = s.plus(one)
	s.line.add(rec.Time, one)
}

func (s *Summary) addClose(rec *audit.Record) {
	switch closeKind(rec.Reason) {
	case cut:
		s.Cut++
		s.addGroup(cut, rec.Reason, rec)
	case failed:
		s.Errors++
		s.line.add(rec.Time, counts{Errors: 1})
		s.addGroup(failed, rec.Reason, rec)
	}
	if rec.Tunnel != "" {
		return // its bytes are part of its tunnel's
	}
	s.BytesUp, s.BytesDown = sum(s.BytesUp, rec.BytesUp), sum(s.BytesDown, rec.BytesDown)
	host := s.hosts.add(clip(rec.Host, maxHostBytes), rec.BytesUp)
	host.Connections++
	host.BytesDown = sum(host.BytesDown, rec.BytesDown)
}

func (s *Summary) addGroup(k kind, reason policy.Reason, rec *audit.Record) {
	groups := s.groups[known(reason)]
	if groups == nil {
		groups = &tally[groupKey, sighting]{limit: maxGroups, fold: func(it *item[groupKey, sighting]) {
			s.others[it.key.general()] += it.weight
		}}
		if reason == policy.NotAllowlisted {
			groups.limit = maxUnlisted
		}
		s.groups[known(reason)] = groups
	}
	key := groupKey{
		class:  class{k, clipReason(reason)},
		Host:   clip(groupHost(rec), maxHostBytes),
		Role:   clip(rec.Role, maxWordBytes),
		Secret: secretOf(rec),
		detail: requestDetail(reason, rec),
	}
	seen := groups.add(key, Weight(rec))
	seen.see(rec)
	if key.detail != "" && seen.ID == clip(rec.ID, maxWordBytes) {
		seen.Detail = key.detail
		seen.Operations = clipOperations(rec.Operations)
	}
}

func clipReason(r policy.Reason) policy.Reason { return policy.Reason(clip(string(r), maxWordBytes)) }

// sortedGroups returns the groups, alarms first.
func (s *Summary) sortedGroups() (groups []group) {
	for _, t := range s.groups {
		for _, it := range t.items {
			g := group{groupKey: it.key, Count: it.weight, sighting: it.value}
			g.Hint = hintFor(g.Reason)
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(a.compare(b.class), cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Role, b.Role),
			cmp.Compare(a.Secret, b.Secret), cmp.Compare(a.detail, b.detail))
	})
	return groups
}

func sortedRests(byClass map[class]int64) []rest {
	rests := []rest{}
	for _, c := range slices.SortedFunc(maps.Keys(byClass), func(a, b class) int {
		return cmp.Or(a.compare(b), cmp.Compare(a.Reason, b.Reason))
	}) {
		rests = append(rests, rest{c, byClass[c]})
	}
	return rests
}

func (s *Summary) topHosts() []traffic {
	top := []traffic{}
	for _, it := range s.hosts.sorted()[:min(topHosts, len(s.hosts.items))] {
		top = append(top, traffic{it.key, it.value.Connections, it.weight, it.value.BytesDown})
	}
	return top
}
