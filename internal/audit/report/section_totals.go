package report

import "github.com/fetchgate/fetchgate/internal/audit"

// totals is the section that opens the summary.
type totals struct {
	Records int64 `json:"records"`
	counts
	Cut       int64 `json:"cut"`
	BytesUp   int64 `json:"bytes_up"`
	BytesDown int64 `json:"bytes_down"`
	span
}

func (t *totals) add(e entry) {
	t.Records++
	t.extend(e.Time)
	t.counts = t.plus(countsOf(e))
	if kindOf(e) == cut {
		t.Cut++
	}
	if endsConnection(e.Record) {
		t.BytesUp = sum(t.BytesUp, e.BytesUp)
		t.BytesDown = sum(t.BytesDown, e.BytesDown)
	}
}

func (t *totals) print(p *printer, read *audit.Reader) {
	if t.Records == 0 {
		p.say("No record matches, of %d read.", read.Records)
	} else {
		p.say("%d allowed, %d denied, %d errors, from %s to %s UTC",
			t.Allowed, t.Denied, t.Errors, t.First, t.Last)
	}
	p.unreadable(read)
}

// counts are decisions. WouldDeny is the part of them that report mode let pass.
type counts struct {
	Allowed   int64 `json:"allowed"`
	Denied    int64 `json:"denied"`
	Errors    int64 `json:"errors"`
	WouldDeny int64 `json:"would_deny"`
}

func countsOf(e entry) (c counts) {
	switch kindOf(e) {
	case passed:
		c.Allowed = 1
	case denied:
		c.Denied = weight(e.Record)
	case failed:
		c.Errors = weight(e.Record)
	}
	if wouldBeDenied(e) {
		c.WouldDeny = 1
	}
	return c
}

func (c counts) plus(d counts) counts {
	return counts{c.Allowed + d.Allowed, c.Denied + d.Denied, c.Errors + d.Errors, c.WouldDeny + d.WouldDeny}
}

func (c counts) total() int64 { return c.Allowed + c.Denied + c.Errors }
