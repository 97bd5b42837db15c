package serve

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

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
