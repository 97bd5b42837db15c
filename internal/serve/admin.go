package serve

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// An agent may be able to reach this port, and must not use up the proxy's descriptors.
const (
	maxClients   = 16
	maxHeadBytes = 8 << 10
	readTimeout  = 2 * time.Second
	writeTimeout = 10 * time.Second
)

// serveAdmin answers probes and Prometheus on ln until it is closed. No endpoint changes anything.
func (s *service) serveAdmin(ln net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", answerOK)
	mux.HandleFunc("GET /readyz", s.answerReady)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{ErrorLog: s.Proxy.ErrorLog}))
	server := &http.Server{
		Handler:        mux,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		MaxHeaderBytes: maxHeadBytes,
		ErrorLog:       s.Proxy.ErrorLog,
	}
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
		l.recent[l.next] = conn
		l.next = (l.next + 1) % maxClients
	}
	return conn, err
}

func answerOK(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n") // A prober that has left needs no answer.
}

func (s *service) answerReady(w http.ResponseWriter, r *http.Request) {
	err := s.server.Ready()
	if err == nil && s.Proxy.CA != nil {
		err = ca.CheckExpiry(s.Proxy.CA.Leaf, time.Now())
	}
	if err != nil {
		http.Error(w, safetext.Error(err), http.StatusServiceUnavailable)
		return
	}
	answerOK(w, r)
}

const probeTimeout = 3 * time.Second

// Probe asks the process that listens on host and port whether it is ready.
func Probe(host, port string) error {
	if addr, err := netip.ParseAddr(host); host == "" || err == nil && addr.IsUnspecified() {
		host = "127.0.0.1" // Go's wildcard listeners take both families.
	}
	client := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true}, // It ignores the proxy variables.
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
