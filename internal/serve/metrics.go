package serve

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics is a registry with the metrics that are not the proxy's own.
type Metrics struct {
	*prometheus.Registry
	cacheHits, cacheMisses prometheus.Counter
	lookupSeconds          prometheus.Histogram
	reloaded, notReloaded  prometheus.Counter
	stale                  prometheus.Gauge
}

// NewMetrics returns a registry that also describes the process.
func NewMetrics() *Metrics {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("fetchgate_", r))
	reloads := add.NewCounterVec(prometheus.CounterOpts{
		Name: "reloads_total", Help: "Attempts to reload the policy.",
	}, []string{"result"})
	return &Metrics{
		Registry: r,
		cacheHits: add.NewCounter(prometheus.CounterOpts{
			Name: "dns_cache_hits_total", Help: "Lookups answered from the cache.",
		}),
		cacheMisses: add.NewCounter(prometheus.CounterOpts{
			Name: "dns_cache_misses_total", Help: "Lookups that waited for a DNS server.",
		}),
		lookupSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "dns_duration_seconds", Help: "Time of the lookups that missed the cache.",
		}),
		reloaded:    reloads.WithLabelValues("success"),
		notReloaded: reloads.WithLabelValues("failure"),
		stale: add.NewGauge(prometheus.GaugeOpts{
			Name: "policy_stale", Help: "1 if the last reload failed, so an older policy is in force.",
		}),
	}
}

// ObserveLookup counts one of the resolver's lookups.
func (m *Metrics) ObserveLookup(cached bool, took time.Duration) {
	if cached {
		m.cacheHits.Inc()
		return
	}
	m.cacheMisses.Inc()
	m.lookupSeconds.Observe(took.Seconds())
}

// observeReload counts an attempt to reload the policy.
func (m *Metrics) observeReload(err error) {
	if err != nil {
		m.notReloaded.Inc()
		m.stale.Set(1)
		return
	}
	m.reloaded.Inc()
	m.stale.Set(0)
}
