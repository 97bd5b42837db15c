package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
)

const maxSlots = 12

// Each width, in seconds, divides the next, so slots merge exactly. Past the last they double.
var slotWidths = []int64{1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

// timeline is the section that counts decisions over time, in slots that widen as the log grows longer.
type timeline struct {
	step        int   // an index into slotWidths
	first, last int64 // Unix times
	slots       map[int64]counts
}

func (l *timeline) width() int64 {
	top := len(slotWidths) - 1
	return slotWidths[min(l.step, top)] << max(l.step-top, 0)
}

func (l *timeline) start(at int64) int64 {
	w := l.width()
	return at - (at%w+w)%w
}

func (l *timeline) add(e entry) {
	c := countsOf(e)
	if e.Time.IsZero() || c.total() == 0 {
		return
	}
	at := e.Time.Unix()
	if l.slots == nil {
		l.slots = map[int64]counts{}
		l.first = at
		l.last = at
	}
	l.first = min(l.first, at)
	l.last = max(l.last, at)
	for l.start(l.last)-l.start(l.first) >= maxSlots*l.width() {
		l.step++
		wider := map[int64]counts{}
		for start, c := range l.slots {
			wider[l.start(start)] = wider[l.start(start)].plus(c)
		}
		l.slots = wider
	}
	l.slots[l.start(at)] = l.slots[l.start(at)].plus(c)
}

type slot struct {
	Start   stamp `json:"start"`
	Seconds int64 `json:"seconds"`
	counts
}

func (l *timeline) list() (list []slot) {
	for at := l.start(l.first); l.slots != nil && at <= l.last; at += l.width() {
		list = append(list, slot{stamp{time.Unix(at, 0)}, l.width(), l.slots[at]})
	}
	return list
}

func (l *timeline) asJSON() []jsonList { return []jsonList{listOf("timeline", l.list())} }

func (l *timeline) print(p *printer, _ *audit.Reader) {
	slots := l.list()
	const barWidth = 20
	most := int64(1)
	for _, s := range slots {
		most = max(most, s.total())
	}
	bar := func(mark string, n int64) string { return strings.Repeat(mark, int((n*barWidth+most-1)/most)) }
	t := newTable("Timeline, "+slotName(l.width())+" a row", "From (UTC)", "Allowed", "Denied", "Errors", "")
	for _, s := range slots {
		clean := max(s.Allowed-s.WouldDeny, 0)
		t.add(plain(s.Start.String()), number(s.Allowed), number(s.Denied), number(s.Errors),
			plain(bar("█", s.total()-clean)+bar("░", clean)))
	}
	p.table(t)
}

func slotName(seconds int64) string {
	switch {
	case seconds < 60:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%d min", seconds/60)
	case seconds < 24*3600:
		return fmt.Sprintf("%d h", seconds/3600)
	}
	return fmt.Sprintf("%d d", seconds/(24*3600))
}
