package report

import (
	"fmt"

	"github.com/fetchgate/fetchgate/internal/audit"
)

const (
	maxHosts = 10000
	topHosts = 10
)

// hosts is the section on the hosts that were sent the most.
type hosts struct {
	traffic tally[string, hostTraffic] // weighted by bytes sent
	sent    int64
}

type hostTraffic struct {
	Host        string `json:"host"`
	Connections int64  `json:"connections"`
	BytesUp     int64  `json:"bytes_up"`
	BytesDown   int64  `json:"bytes_down"`
}

func newHosts() hosts { return hosts{traffic: tally[string, hostTraffic]{limit: maxHosts}} }

func (h *hosts) add(e entry) {
	if !endsConnection(e.Record) {
		return
	}
	h.sent = sum(h.sent, e.BytesUp)
	host := h.traffic.add(clip(e.Host, maxHostBytes), e.BytesUp)
	host.Connections++
	host.BytesDown = sum(host.BytesDown, e.BytesDown)
}

func (h *hosts) top() (top []hostTraffic) {
	for _, it := range firstOf(h.traffic.sorted(), topHosts) {
		top = append(top, hostTraffic{it.key, it.value.Connections, it.weight, it.value.BytesDown})
	}
	return top
}

func (h *hosts) asJSON() []jsonList { return []jsonList{listOf("top_hosts", h.top())} }

func (h *hosts) print(p *printer, _ *audit.Reader) {
	title := fmt.Sprintf("Top allowed hosts by bytes sent, of %s in all", size(h.sent).text)
	t := newTable(title, "Sent", "Received", "Connections", "Host")
	for _, host := range h.top() {
		t.add(size(host.BytesUp), size(host.BytesDown), number(host.Connections), logged(host.Host))
	}
	p.table(t)
	if h.traffic.folded {
		p.say("There were too many hosts to track, so the lightest were dropped. " +
			"The total is exact, but a host's figures may be low.")
	}
}
