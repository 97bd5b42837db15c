package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const maxExplainedBytes = 1 << 20

// An explanation is the view for --id: a decision, its close, and the requests inside its tunnel.
type explanation struct {
	summary *Summary
	trails  trails // It must observe every record, filtered or not, since any may be part of a trail.
	kept    []entry
	omitted int64
	// Requests have their own budget, so that they leave room for the close that follows them.
	ownBytes, innerBytes int
	id                   string
}

// newExplanation returns a view for the records that a filter on id lets through.
func newExplanation(id string) *explanation {
	none := trails{recent: map[string]step{}, needed: map[string]step{}}
	return &explanation{id: id, summary: NewSummary(), trails: none}
}

func (x *explanation) add(e entry) {
	x.summary.add(e)
	used := &x.innerBytes
	if e.ID == x.id {
		used = &x.ownBytes
	}
	if *used+len(e.Raw) > maxExplainedBytes {
		x.omitted++
		return
	}
	*used += len(e.Raw)
	x.trails.need(clip(e.LinkedFrom, maxWordBytes))
	e.Entry = audit.Entry{Record: new(*e.Record), Raw: compact(e.Raw)} // The reader uses its own again.
	x.kept = append(x.kept, e)
}

func (x *explanation) print(p *printer, read *audit.Reader) error {
	if p.format == JSON {
		return x.printJSON(p, read)
	}
	for _, e := range x.kept {
		explainRecord(p, e, x.trails.of(e.Record))
	}
	p.sayCount("%d more records are not shown. Add --records to print them all.", x.omitted)
	return nil
}

func (x *explanation) printJSON(p *printer, read *audit.Reader) error {
	type match struct {
		Why    string          `json:"why"`
		Record json.RawMessage `json:"record"`
		Trail  []step          `json:"trail,omitempty"`
	}
	var matches []match
	for _, e := range x.kept {
		matches = append(matches, match{why(e), e.Raw, x.trails.of(e.Record)})
	}
	head, lists := x.summary.asJSON(read)
	return printJSON(p.w, struct {
		summaryHead
		Omitted int64 `json:"omitted"`
	}{head, x.omitted}, append(lists, listOf("matches", matches))...)
}

func explainRecord(p *printer, e entry, trail []step) {
	rec := e.Record
	title := fmt.Sprintf("%s UTC  %s %s", stamp{rec.Time}, p.show(logged(rec.Event)), p.show(logged(rec.ID)))
	t := newTable(title, "Field", "Value")
	add := func(label, value string) {
		if value != "" {
			t.add(plain(label), logged(value))
		}
	}
	add("outcome", outcome(rec))
	t.add(plain("why"), plain(why(e)))
	add("detail", rec.Detail)
	add("target", target(rec))
	add("api", rec.API)
	add("operations", strings.Join(rec.Operations, ", "))
	for i, s := range trail {
		add(stepLabel(trail, i), s.describe())
	}
	add("sni", rec.SNI)
	add("role", rec.Role)
	add("secret", rec.Secret)
	add("client", rec.Client)
	add("rule", rec.Rule)
	add("source", strings.TrimSpace(rec.Source+" "+string(rec.Trust)))
	if len(rec.Resolved) > 0 {
		add("resolved", strings.Trim(fmt.Sprint(rec.Resolved), "[]"))
	}
	if rec.Pinned.IsValid() {
		add("pinned", rec.Pinned.String())
	}
	add("via", rec.Via)
	if rec.Line != 0 {
		add("line", strconv.Itoa(rec.Line))
	}
	if rec.Status != 0 {
		add("status", strconv.Itoa(rec.Status))
	}
	if rec.Event == audit.Close {
		add("traffic", fmt.Sprintf("%s sent, %s received, in %d ms",
			size(rec.BytesUp).text, size(rec.BytesDown).text, rec.DurationMS))
	}
	add("tunnel", rec.Tunnel)
	add("policy", rec.Policy)
	for _, key := range rec.Labels.Keys() {
		add("label", key+"="+rec.Labels[key])
	}

	if p.format == Markdown {
		p.table(t)
		return
	}
	p.heading(title)
	p.say("%s", strings.Join(p.align(t.rows), "\n"))
}

func meaning(reason policy.Reason) string {
	return cmp.Or(reason.Info().Meaning, "This release does not know the reason.")
}

// why puts a record in plain words, none of which come from the log.
func why(e entry) string {
	rec := e.Record
	switch {
	case e.answered:
		return "The client was asked for its login and then gave it, so this is no refusal."
	case isCount(rec):
		return meaning(rec.Reason) + " These came too fast to be logged one by one."
	case rec.IsLookup():
		return meaning(rec.Reason) + " The client looked the name up by itself, and no query left."
	case rec.IsDirectConnection() && rec.Reason != policy.NotProxied:
		return meaning(rec.Reason) + " The client also ignored the proxy."
	case rec.Event == audit.Links:
		return "The role may now ask for the links on this page."
	case rec.Event == audit.Close && rec.Reason == policy.ConnectFailed:
		return "The origin failed before the end of its reply."
	case rec.Event == audit.Close && rec.Reason == "":
		return "The client or the origin ended it."
	case rec.Decision == policy.Redirected && rec.Reason == "":
		return "The URL was not known, so the proxy sent the client to the one that it meant. Nobody was contacted."
	case rec.Decision != policy.Allowed:
		return meaning(rec.Reason)
	case rec.Event == audit.HostPort:
		return "The run was given this port of its machine, so the policy had no say."
	case rec.Event == audit.Publish:
		return "The run published this port, so its machine could reach the command's server. The policy had no say."
	case rec.Event == audit.Grant:
		return "The user added this host to the run, with fetchgate allow."
	case rec.WouldDeny != "":
		return meaning(rec.WouldDeny) + " Report mode let it pass."
	}
	return "It passed every check."
}

const (
	// maxRecentSteps is how many requests back a trail is sure to be found.
	maxRecentSteps = 20_000
	// maxTrailSteps is five links, and ten redirects to each page. It ends a forged loop.
	maxTrailSteps = 66
)

// A step is a request on the way from a start URL to another.
type step struct {
	ID       string `json:"id"`
	URL      string `json:"url,omitempty"`
	Distance *int   `json:"distance,omitempty"`
	Missing  bool   `json:"missing,omitempty"` // Its record was not found.

	from string
}

func stepOf(rec *audit.Record) step {
	return step{
		ID:       clip(rec.ID, maxWordBytes),
		URL:      pageURL(rec),
		Distance: rec.Distance,
		from:     clip(rec.LinkedFrom, maxWordBytes),
	}
}

// trails finds how requests were linked, in one pass over logs in any order.
type trails struct {
	recent map[string]step
	older  map[string]step
	needed map[string]step // the steps of the trails that were asked for
}

// observe remembers a request that may have taught a URL.
func (t *trails) observe(rec *audit.Record) {
	if !admittedByLinks(rec) {
		return
	}
	if len(t.recent) == maxRecentSteps {
		t.older = t.recent
		t.recent = map[string]step{}
	}
	s := stepOf(rec)
	t.recent[s.ID] = s
	if t.needed[s.ID].Missing {
		t.needed[s.ID] = s
		t.need(s.from)
	}
}

// need keeps a request and those that led to it, now or when they are observed.
func (t *trails) need(id string) {
	for id != "" && len(t.needed) < maxRecentSteps {
		if _, isKept := t.needed[id]; isKept {
			return
		}
		s := find(id, t.recent, t.older)
		t.needed[id] = s
		id = s.from
	}
}

func find(id string, indexes ...map[string]step) step {
	for _, index := range indexes {
		if s, found := index[id]; found {
			return s
		}
	}
	return step{ID: id, Missing: true}
}

// of returns the steps from a request back to its start URL, or nil if it has no distance.
func (t *trails) of(rec *audit.Record) []step {
	if rec.Distance == nil || !rec.IsDecision() {
		return nil
	}
	last := stepOf(rec)
	trail := []step{last}
	for last.from != "" && len(trail) < maxTrailSteps {
		last = find(last.from, t.needed)
		trail = append(trail, last)
	}
	return trail
}

func stepLabel(trail []step, i int) string {
	switch {
	case i == 0:
		return "trail"
	case !trail[i].Missing && *trail[i].Distance == *trail[i-1].Distance:
		return "redirect from"
	}
	return "linked from"
}

func (s step) describe() string {
	switch {
	case s.Missing:
		return s.ID + ", which is not in this log, or too far back"
	case s.from == "" && *s.Distance == 0:
		return fmt.Sprintf("%s (start URL, id %s)", s.URL, s.ID)
	}
	return fmt.Sprintf("%s (distance %d, id %s)", s.URL, *s.Distance, s.ID)
}
