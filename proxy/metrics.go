package proxy

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fetchgate/fetchgate/internal/audit"
)

// metrics is a prometheus.Collector. Its labels come from fixed sets and from
// the policy, never from a client.
type metrics struct {
	decisions, wouldDeny, closes *prometheus.CounterVec
	logFailures                  prometheus.Counter
	dialSeconds                  prometheus.Histogram
	all                          []prometheus.Collector

	retired load // of the flows that have ended; guarded by Server.mu
}

// A load is what flows add up to. It is summed when it is scraped, so that long
// tunnels show at once and the relay pays nothing.
type load struct{ tunnels, up, down int64 }

func newMetrics(s *Server) *metrics {
	m := &metrics{}
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: "fetchgate", Name: name, Help: help}
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts(opts(name, help)), labels)
	}
	gauge := func(name, help string, value func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), func() float64 { return float64(value()) })
	}
	bytes := func(direction string, value func() int64) prometheus.Collector {
		o := opts("bytes_total", "Bytes relayed from (up) and to (down) clients.")
		o.ConstLabels = prometheus.Labels{"direction": direction}
		return prometheus.NewCounterFunc(prometheus.CounterOpts(o), func() float64 { return float64(value()) })
	}
	m.decisions = counters("decisions_total", "Decisions on tunnels and requests.", "event", "decision", "reason", "role")
	m.wouldDeny = counters("would_deny_total", "Tunnels and requests that only report mode let through.", "reason", "role")
	m.closes = counters("cuts_total", "Allowed tunnels and requests that the proxy cut.", "reason", "role")
	m.logFailures = prometheus.NewCounter(prometheus.CounterOpts(opts("audit_write_failures_total", "Failed writes to the audit log.")))
	m.dialSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Namespace: "fetchgate", Name: "dial_duration_seconds", Help: "Time to connect to an origin, or to fail.",
	})
	m.all = []prometheus.Collector{
		m.decisions, m.wouldDeny, m.closes, m.logFailures, m.dialSeconds,
		gauge("open_tunnels", "Allowed tunnels that are open.", func() int64 { return s.load().tunnels }),
		gauge("max_connections", "The bound on open tunnels and requests.", func() int64 { return int64(s.cfg.MaxConnections) }),
		bytes("up", func() int64 { return s.load().up }),
		bytes("down", func() int64 { return s.load().down }),
	}
	return m
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range m.all {
		c.Describe(out)
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.all {
		c.Collect(out)
	}
}

func (m *metrics) count(r *audit.Record) {
	switch {
	case r.Event != audit.Close:
		m.decisions.WithLabelValues(string(r.Event), string(r.Decision), string(r.Reason), r.Role).Inc()
	case r.Reason != "":
		m.closes.WithLabelValues(string(r.Reason), r.Role).Inc()
	}
	if r.Decision == audit.Allow && r.WouldDeny != "" {
		m.wouldDeny.WithLabelValues(string(r.WouldDeny), r.Role).Inc()
	}
}

func (l *load) add(f *flow) {
	if f.tunnel == nil { // or its tunnel has counted them
		l.up += f.up.Load()
		l.down += f.down.Load()
	}
}

func (s *Server) load() load {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum := s.metrics.retired
	for f := range s.flows {
		if sum.add(f); f.isOpen() && f.rec.Event == audit.Connect {
			sum.tunnels++
		}
	}
	return sum
}
