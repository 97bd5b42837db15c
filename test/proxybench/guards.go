package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// runGuards fails unless fetchgate, started as for the other workloads, has its
// checks and its log on. The log tells why each attempt here was refused.
func runGuards(_ context.Context, b *bench) {
	_ = b.client.expectRefusal(unopenedHost)

	liar := b.client
	liar.hello, _ = newClientHello(deniedHost)
	if conn, err := liar.open(); err == nil {
		conn.Close()
	}

	client := b.httpClient(false)
	defer client.CloseIdleConnections()
	if resp, err := client.Post("https://"+inspectedHost+"/news/story", "text/plain", http.NoBody); err == nil {
		resp.Body.Close()
	}

	b.sample()
	log, err := os.ReadFile(b.cfg.auditLog)
	if err != nil {
		b.fail(err)
	}
	for field, want := range map[string]int{
		`"decision":"allow"`: warmupTunnels + 1, `"reason":"loopback"`: 1, `"reason":"sni_mismatch"`: 1, `"reason":"method_not_allowed"`: 1,
	} {
		if got := strings.Count(string(log), field); got != want {
			b.fail(fmt.Errorf("the log has %s %d times, want %d", field, got, want))
		}
	}
}
