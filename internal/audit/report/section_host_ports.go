package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A hostPort sums up the connections that run let through to one port of its machine.
type hostPort struct {
	Port  uint16 `json:"port"`
	Count int64  `json:"count"`
	sighting
}

// hostPorts needs no limit of its own, as there are only so many ports.
type hostPorts map[uint16]*hostPort

func (h hostPorts) add(rec *audit.Record) {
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

func (h hostPorts) print(p *page) {
	if len(h) == 0 {
		return
	}
	var rows []row
	for _, port := range h.list()[:min(len(h), rowsPerClass)] {
		rows = append(rows, row{cells: []cell{
			number(port.Count), number(int64(port.Port)),
			plain(port.First.String()), plain(port.Last.String()), logged(port.ID),
		}})
	}
	p.heading("Connections to the machine's own ports")
	p.table([]string{"Count", "Port", "First", "Last", "Last id"}, rows)
	if len(h) > rowsPerClass {
		p.say("These are the %d busiest ports. JSON lists them all.", rowsPerClass)
	}
}

// groupHost returns what a refusal is listed under. For a host port, the name alone
// would not say which server was meant.
func groupHost(rec *audit.Record) string {
	if rec.Event == audit.HostPort {
		return target(rec)
	}
	return cmp.Or(rec.Host, rec.Target)
}
