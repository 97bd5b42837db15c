package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

func entryOf(rec *audit.Record) entry { return entry{Entry: audit.Entry{Record: rec}} }

func denial(reason policy.Reason, host string) *audit.Record {
	return &audit.Record{Event: audit.Connect, Decision: policy.Denied, Reason: reason, Host: host}
}

func TestFloodKeepsWhatMatters(t *testing.T) {
	const flood = 3 * maxUnlisted
	s := NewSummary()
	s.Add(denial(policy.Metadata, "early.test"))
	s.Add(denial(policy.NotAllowlisted, "twice.test"))
	s.Add(denial(policy.NotAllowlisted, "twice.test"))
	for i := range flood {
		host := fmt.Sprintf("h%d.test", i)
		s.Add(denial(policy.NotAllowlisted, host))
		s.Add(denial(policy.Private, host))
		s.Add(denial(policy.Reason(host), strings.Repeat("x", 1000)))
		s.Add(&audit.Record{Event: audit.Close, Host: host, BytesUp: 100})
		if i == flood/2 {
			s.Add(denial(policy.Metadata, "late.test"))
		}
	}
	s.Add(&audit.Record{Event: audit.Close, Host: "heavy.test", BytesUp: 5000})

	var encoded bytes.Buffer
	var got struct {
		summaryHead
		Groups   []group
		Others   []remainder
		TopHosts []hostTraffic `json:"top_hosts"`
	}
	if err := errors.Join(s.print(&printer{w: &encoded, format: JSON}, &audit.Reader{}), json.Unmarshal(encoded.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	if got.Groups[0].Host != "early.test" || got.Groups[1].Host != "late.test" || got.TopHosts[0].Host != "heavy.test" {
		t.Errorf("groups start %+v, hosts %+v", got.Groups[:2], got.TopHosts[0])
	}
	if !slices.ContainsFunc(got.Groups, func(g group) bool { return g.Host == "twice.test" && g.Count == 2 }) {
		t.Error("single attempts pushed out a repeated one")
	}
	var total int64
	for _, g := range got.Groups {
		if total += g.Count; len(g.Host) > maxHostBytes+len("…") {
			t.Fatalf("a host of %d bytes was kept", len(g.Host))
		}
	}
	for _, o := range got.Others {
		total += o.Count
	}
	if total != 3*flood+4 || got.Denied != total || got.BytesUp != 100*flood+5000 || !got.HostsFolded {
		t.Errorf("groups and others hold %d; totals %+v", total, got.totals)
	}
	if len(got.Groups) > maxUnlisted+2*maxGroups+2 || len(got.Others) != 3 || len(s.hosts.traffic.index) > maxHosts {
		t.Errorf("kept %d groups, %d others, %d hosts", len(got.Groups), len(got.Others), len(s.hosts.traffic.index))
	}
	var text bytes.Buffer
	if err := s.print(&printer{w: &text, format: Table}, &audit.Reader{}); err != nil ||
		strings.Count(text.String(), "too many") != 2 || strings.Count(text.String(), "\n") > 100 {
		t.Errorf("%v\n%.3000s", err, &text)
	}
}

func TestLateKeyOvertakesInSmallSteps(t *testing.T) {
	tl := tally[int, bool]{limit: 16}
	for key := range 16 {
		tl.add(key, 50)
	}
	for i := range 20000 {
		if tl.add(100+i, 1); i%10 == 0 {
			tl.add(-1, 2)
		}
	}
	if top := tl.sorted()[0]; top.key != -1 || top.weight > 4000 {
		t.Errorf("top = %+v", top)
	}
}

func TestBytes(t *testing.T) {
	s := NewSummary()
	s.Add(&audit.Record{Event: audit.Close, BytesUp: 7, BytesDown: math.MaxInt64})
	s.Add(&audit.Record{Event: audit.Close, BytesUp: -5, BytesDown: 1})
	s.Add(&audit.Record{Event: audit.Close, BytesUp: 100, Tunnel: "t"})
	s.Add(&audit.Record{Event: audit.Connect, Decision: policy.Allowed, BytesUp: 100})
	if s.totals.BytesUp != 7 || s.totals.BytesDown != math.MaxInt64 || size(s.totals.BytesDown).text != "8.0 EiB" {
		t.Errorf("%+v", s.totals)
	}
}

func TestTimelineIsSmallAndExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, seconds := range []int64{1, 13, 4000, 1e6, 2e11} {
		var l timeline
		var times []int64
		for range 300 {
			times = append(times, random.Int64N(seconds)-7)
			l.add(entryOf(&audit.Record{Time: time.Unix(times[len(times)-1], 0), Decision: policy.Denied}))
		}
		var total int64
		for _, s := range l.list() {
			outside := func(at int64) bool { return at < s.Start.Unix() || at >= s.Start.Unix()+s.Seconds }
			if total += s.Denied; int(s.Denied) != len(slices.DeleteFunc(slices.Clone(times), outside)) {
				t.Errorf("%d s: wrong count in %+v", seconds, s)
			}
		}
		if total != 300 || len(l.list()) > maxSlots {
			t.Errorf("%d s: %d decisions in %d slots", seconds, total, len(l.list()))
		}
	}
}

func TestExplanationKeepsTheCloseOfABusyTunnel(t *testing.T) {
	s := newExplanation("t")
	raw := []byte(`"` + strings.Repeat("x", 1022) + `"`)
	for range 2000 {
		s.add(entry{Entry: audit.Entry{Record: &audit.Record{ID: "r", Event: audit.Request, Tunnel: "t"}, Raw: raw}})
	}
	s.add(entry{Entry: audit.Entry{Record: &audit.Record{ID: "t", Event: audit.Close}, Raw: raw}})
	if len(s.kept) != 1025 || s.omitted != 976 || s.kept[1024].ID != "t" {
		t.Errorf("kept %d, omitted %d", len(s.kept), s.omitted)
	}
}
