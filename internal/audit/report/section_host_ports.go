package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const maxPortRows = 20

// A hostPort sums up the connections that run relayed for one port.
type hostPort struct {
	Port  uint16 `json:"port"`
	Count int64  `json:"count"`
	sighting
}

// hostPorts is the section on --host-port, or that on --publish. It needs no limit of its own,
// as there are only so many ports.
type hostPorts struct {
	event          audit.Event
	title, jsonKey string
	ports          map[uint16]*hostPort
}

func newHostPorts() hostPorts {
	return hostPorts{audit.HostPort, "Connections to the machine's own ports", "host_ports", map[uint16]*hostPort{}}
}

func newPublishedPorts() hostPorts {
	return hostPorts{
		audit.Publish, "Connections from the machine to published ports", "published_ports", map[uint16]*hostPort{},
	}
}

func (h hostPorts) add(e entry) {
	rec := e.Record
	if rec.Event != h.event || rec.Decision != policy.Allowed {
		return
	}
	if h.ports[rec.Port] == nil {
		h.ports[rec.Port] = &hostPort{Port: rec.Port}
	}
	h.ports[rec.Port].Count++
	h.ports[rec.Port].see(rec)
}

// list returns the busiest port first.
func (h hostPorts) list() []*hostPort {
	return slices.SortedFunc(maps.Values(h.ports), func(a, b *hostPort) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Port, b.Port))
	})
}

func (h hostPorts) asJSON() []jsonList {
	if len(h.ports) == 0 {
		return nil
	}
	return []jsonList{listOf(h.jsonKey, h.list())}
}

func (h hostPorts) print(p *printer, _ *audit.Reader) {
	t := newTable(h.title, "Count", "Port", "First", "Last", "Last id")
	for _, port := range firstOf(h.list(), maxPortRows) {
		t.add(number(port.Count), number(int64(port.Port)),
			plain(port.First.String()), plain(port.Last.String()), logged(port.ID))
	}
	p.table(t)
	if len(h.ports) > maxPortRows {
		p.say("These are the %d busiest ports. JSON lists them all.", maxPortRows)
	}
}
