package report

import (
	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// This file has what a brief says of clients that ignore the proxy.

const sshPort = 22

// directCure returns the advice for a direct connection that no entry alone would let pass.
func (a *adviser) directCure(reason policy.Reason, rec *audit.Record) cure {
	target, err := parseAuthority(rec.Host, rec.Port)
	if err != nil {
		return cure{}
	}
	lead := "only port 443 passes without the proxy; if this is TLS, have the client use $HTTPS_PROXY"
	switch {
	case rec.Detail == audit.OverUDP && rec.Port == httpsPort:
		return noCure("UDP never passes; turn off HTTP/3 (QUIC) in the client")
	case rec.Detail == audit.OverUDP:
		return noCure("UDP never passes")
	case rec.Port == sshPort:
		return noCure("ssh never passes; git needs an https:// remote")
	case target.Addr().IsValid():
		lead = "an address passes only through the proxy; use the host's name, or have the client use $HTTPS_PROXY"
	case rec.Port == httpsPort:
		lead = "have the client name the server in its TLS handshake, or use $HTTPS_PROXY"
	}
	cureWith := entryCures[reason]
	if cureWith == nil {
		return cure{fix: lead}
	}
	c := cureWith(a, refusal{rec, reason, target, a.policy.Listing(rec.Role, target)})
	c.fix = lead + ", and then, " + c.fix
	return c
}
