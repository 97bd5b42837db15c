// Package serve serves the endpoints for probes and for Prometheus.
package serve

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// An agent may be able to reach this port, and must not use up the proxy's descriptors.
const (
	maxClients   = 16
	maxHeadBytes = 8 << 10
	readTimeout  = 2 * time.Second
	writeTimeout = 10 * time.Second
)

// Serve answers on ln until it is closed. No endpoint changes anything.
func Serve(ln net.Listener, ready func() error, metrics prometheus.Gatherer, errorLog *log.Logger) error {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorLog: errorLog}))
	server := &http.Server{Handler: mux, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, MaxHeaderBytes: maxHeadBytes, ErrorLog: errorLog}
	server.SetKeepAlivesEnabled(false)
	return server.Serve(&evictingListener{Listener: ln})
}

// An evictingListener closes a connection once maxClients newer ones have come.
// Making the newer ones wait would let silent clients fail a liveness probe.
type evictingListener struct {
	net.Listener
	recent [maxClients]net.Conn
	next   int
}

func (l *evictingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		if oldest := l.recent[l.next]; oldest != nil {
			oldest.Close()
		}
		l.recent[l.next], l.next = conn, (l.next+1)%maxClients
	}
	return conn, err
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, safetext.Error(err), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // a prober that has left needs no answer
	}
}

const probeTimeout = 3 * time.Second

// Probe asks the process that listens on host and port whether it is ready.
func Probe(host, port string) error {
	if addr, err := netip.ParseAddr(host); host == "" || err == nil && addr.IsUnspecified() {
		host = "127.0.0.1" // Go's wildcard listeners take both families
	}
	client := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true}, // ignores proxy variables
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       probeTimeout,
	}
	resp, err := client.Get("http://" + net.JoinHostPort(host, port) + "/readyz")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(resp.Body, 256))
		return fmt.Errorf("not ready (%d): %s", resp.StatusCode, strings.TrimSpace(string(why)))
	}
	return nil
}
