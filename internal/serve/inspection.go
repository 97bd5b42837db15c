package serve

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// This file tells the operator what follows from having a CA, and from having none.

const (
	maxNamedHosts = 3
	distrustEvery = time.Minute
)

// sayWhatIsUnread says once, for the first policy that has any, which hosts are open
// only because there is no CA.
func (s *service) sayWhatIsUnread(p *policy.Policy) {
	if s.Proxy.CA != nil || s.saidUnread {
		return
	}
	hosts := p.OpenWithoutCA()
	if len(hosts) == 0 {
		return
	}
	s.saidUnread = true
	names := strings.Join(hosts[:min(len(hosts), maxNamedHosts)], ", ")
	if more := len(hosts) - maxNamedHosts; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	s.Say("without --ca-dir, requests are not read, so clients can upload or push to %s; to allow only reading, %s",
		names, policy.CAHint)
}

// distrustReporter returns an observer of records that says when a client rejects the CA.
// The client's own error does not mention the proxy, and the log may be read by nobody.
func (o Options) distrustReporter() func(*audit.Record) {
	cure := "have it trust " + filepath.Join(o.CADir, ca.CertFile) +
		", as with SSL_CERT_FILE or NODE_EXTRA_CA_CERTS; if it pins a certificate, give the host's entry inspect: false"
	sometimes := &rate.Sometimes{Interval: distrustEvery}
	return func(r *audit.Record) {
		if r.Reason != policy.ClientTLSFailed {
			return
		}
		sometimes.Do(func() {
			err := fmt.Errorf("the client at %s broke off TLS with %s: with --ca-dir every host is inspected, "+
				"and it probably does not trust the CA", r.Client, r.Host)
			go o.Say("%w", hint.Add(err, cure)) // The log is locked, and standard error may be blocked.
		})
	}
}
