package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const maxPortRows = 20

// A hostPort sums up the connections that run let through to one port of its machine.
type hostPort struct {
	Port  uint16 `json:"port"`
	Count int64  `json:"count"`
	sighting
}

// hostPorts is the section on --host-port. It needs no limit of its own, as there are only so many ports.
type hostPorts map[uint16]*hostPort

func (h hostPorts) add(e entry) {
	rec := e.Record
	if rec.Event != audit.HostPort || rec.Decision != policy.Allowed {
		return
	}
	if h[rec.Port] == nil {
		h[rec.Port] = &hostPort{Port: rec.Port}
	}
	h[rec.Port].Count++
	h[rec.Port].see(rec)
}

// list returns the busiest port first.
func (h hostPorts) list() []*hostPort {
	return slices.SortedFunc(maps.Values(h), func(a, b *hostPort) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Port, b.Port))
	})
}

func (h hostPorts) asJSON() []jsonList {
	if len(h) == 0 {
		return nil
	}
	return []jsonList{listOf("host_ports", h.list())}
}

func (h hostPorts) print(p *printer, _ *audit.Reader) {
	t := newTable("Connections to the machine's own ports", "Count", "Port", "First", "Last", "Last id")
	for _, port := range firstOf(h.list(), maxPortRows) {
		t.add(number(port.Count), number(int64(port.Port)),
			plain(port.First.String()), plain(port.Last.String()), logged(port.ID))
	}
	p.table(t)
	if len(h) > maxPortRows {
		p.say("These are the %d busiest ports. JSON lists them all.", maxPortRows)
	}
}
