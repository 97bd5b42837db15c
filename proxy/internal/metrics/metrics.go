// Package metrics counts what the proxy does, for Prometheus. Its labels come
// from fixed sets and from the policy, never from a client.
package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

// cutReasons are those for which the proxy itself ends what it had allowed.
var cutReasons = []policy.Reason{
	policy.Revoked, policy.Idle, policy.Shutdown, policy.LimitExceeded, policy.SNIMismatch,
}

// A Collector holds the metrics of one proxy.
type Collector struct {
	*prometheus.Registry
	decisions   *prometheus.CounterVec
	wouldDeny   *prometheus.CounterVec
	cuts        *prometheus.CounterVec
	logFailures prometheus.Counter
	dialSeconds prometheus.Histogram
}

// New returns a Collector that calls totals whenever it is scraped.
func New(maxConnections int, totals func() flow.Totals) *Collector {
	registry := prometheus.NewRegistry()
	add := promauto.With(prometheus.WrapRegistererWithPrefix("fetchgate_", registry))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	bytesGoing := func(direction string) prometheus.CounterOpts {
		return prometheus.CounterOpts{
			Name:        "bytes_total",
			Help:        "Bytes relayed from (up) and to (down) clients.",
			ConstLabels: prometheus.Labels{"direction": direction},
		}
	}
	add.NewCounterFunc(bytesGoing("up"), func() float64 { return float64(totals().BytesUp) })
	add.NewCounterFunc(bytesGoing("down"), func() float64 { return float64(totals().BytesDown) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "open_tunnels", Help: "Allowed tunnels that are open."},
		func() float64 { return float64(totals().OpenTunnels) })
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "max_connections",
		Help: "The bound on open tunnels and requests.",
	}, func() float64 { return float64(maxConnections) })
	return &Collector{
		Registry: registry,
		decisions: counters("decisions_total", "Decisions on tunnels and requests.",
			"event", "decision", "reason", "role"),
		wouldDeny: counters("would_deny_total",
			"Tunnels and requests that only report mode let through.", "reason", "role"),
		cuts: counters("cuts_total", "Allowed tunnels and requests that the proxy cut.",
			"reason", "role"),
		logFailures: add.NewCounter(prometheus.CounterOpts{
			Name: "audit_write_failures_total",
			Help: "Failed writes to the audit log.",
		}),
		dialSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "dial_duration_seconds",
			Help: "Time to connect to an origin, or to fail.",
		}),
	}
}

// ObserveRecord counts a decision or a cut.
func (c *Collector) ObserveRecord(r *audit.Record) {
	reason := string(r.Reason)
	switch {
	case r.Event != audit.Close:
		c.decisions.WithLabelValues(string(r.Event), string(r.Decision), reason, r.Role).Inc()
	case slices.Contains(cutReasons, r.Reason):
		c.cuts.WithLabelValues(reason, r.Role).Inc()
	}
	if r.Decision == policy.Allowed && r.WouldDeny != "" {
		c.wouldDeny.WithLabelValues(string(r.WouldDeny), r.Role).Inc()
	}
}

// ObserveDial counts an attempt to reach an origin.
func (c *Collector) ObserveDial(took time.Duration) { c.dialSeconds.Observe(took.Seconds()) }

// ObserveLogFailure counts a failed write to the audit log.
func (c *Collector) ObserveLogFailure() { c.logFailures.Inc() }
