// Package metrics counts what the proxy does, for Prometheus. Its labels come
// from fixed sets and from the policy, never from a client.
package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

const namespace = "fetchgate"

// cutReasons are those for which the proxy itself ends what it had allowed.
var cutReasons = []policy.Reason{
	policy.Revoked, policy.Idle, policy.Shutdown, policy.LimitExceeded, policy.SNIMismatch,
}

// A Collector holds the metrics of one proxy.
type Collector struct {
	decisions   *prometheus.CounterVec
	wouldDeny   *prometheus.CounterVec
	cuts        *prometheus.CounterVec
	logFailures prometheus.Counter
	dialSeconds prometheus.Histogram
	all         []prometheus.Collector
}

// New returns a Collector that calls totals whenever it is scraped.
func New(maxConnections int, totals func() flow.Totals) *Collector {
	c := &Collector{
		decisions: counters("decisions_total", "Decisions on tunnels and requests.",
			"event", "decision", "reason", "role"),
		wouldDeny: counters("would_deny_total",
			"Tunnels and requests that only report mode let through.", "reason", "role"),
		cuts: counters("cuts_total", "Allowed tunnels and requests that the proxy cut.",
			"reason", "role"),
		logFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Namespace: namespace,
			Name:      "audit_write_failures_total",
			Help:      "Failed writes to the audit log.",
		}),
		dialSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Namespace: namespace,
			Name:      "dial_duration_seconds",
			Help:      "Time to connect to an origin, or to fail.",
		}),
	}
	c.all = []prometheus.Collector{
		c.decisions, c.wouldDeny, c.cuts, c.logFailures, c.dialSeconds,
		gauge("open_tunnels", "Allowed tunnels that are open.",
			func() int64 { return totals().OpenTunnels }),
		gauge("max_connections", "The bound on open tunnels and requests.",
			func() int64 { return int64(maxConnections) }),
		byteCounter("up", func() int64 { return totals().BytesUp }),
		byteCounter("down", func() int64 { return totals().BytesDown }),
	}
	return c
}

func counters(name, help string, labels ...string) *prometheus.CounterVec {
	opts := prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}
	return prometheus.NewCounterVec(opts, labels)
}

func gauge(name, help string, value func() int64) prometheus.Collector {
	opts := prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}
	return prometheus.NewGaugeFunc(opts, func() float64 { return float64(value()) })
}

func byteCounter(direction string, value func() int64) prometheus.Collector {
	opts := prometheus.CounterOpts{
		Namespace:   namespace,
		Name:        "bytes_total",
		Help:        "Bytes relayed from (up) and to (down) clients.",
		ConstLabels: prometheus.Labels{"direction": direction},
	}
	return prometheus.NewCounterFunc(opts, func() float64 { return float64(value()) })
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range c.all {
		metric.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, metric := range c.all {
		metric.Collect(out)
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
