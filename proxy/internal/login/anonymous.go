package login

import (
	"net/http"
	"net/netip"

	"github.com/fetchgate/fetchgate/policy"
)

// An audience says from where clients are served when there are no roles to log in as.
type audience uint8

const (
	anywhere     audience = iota // Whoever fixed the clients' role has chosen who can connect.
	nearby                       // loopback and private addresses
	loopbackOnly                 // Every client could spend the policy's secrets.
)

func audienceOf(p *policy.Policy) audience {
	if len(p.Secrets("")) > 0 {
		return loopbackOnly
	}
	return nearby
}

// admit refuses a client outside the audience. One without an IP address, as on a Unix
// socket, is local.
func (a audience) admit(client netip.Addr) error {
	switch {
	case a == anywhere || !client.IsValid() || client.IsLoopback():
		return nil
	case a == loopbackOnly:
		return needsRoles("with secrets and no roles, only clients on loopback are served")
	case !policy.IsNearby(client):
		return needsRoles("without roles, only clients on loopback or private addresses are served")
	}
	return nil
}

// needsRoles answers 403, since a 407 would ask for a login that cannot exist.
func needsRoles(why string) error {
	return &policy.Refusal{
		Reason: policy.AuthRequired,
		Detail: why + "; add roles to the policy, and log in",
		Response: policy.Response{
			Status: http.StatusForbidden,
			Note:   "a client at this address needs a role",
			Advice: "A client at this address must log in, and the policy has no roles. " +
				"A retry will not help until its operator adds some",
		},
	}
}
