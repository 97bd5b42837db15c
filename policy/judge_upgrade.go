package policy

import (
	"net/http"
	"slices"
)

// This file answers a WebSocket on a host with a model's api, which could not be read.
// The status is 426, on which Codex sends a POST at once. It would retry a 403 seven times.

// declineUpgrade returns the answer to an Upgrade that stands for a POST which the model's api
// would read, or nil. That is no attempt on anything, so it is not denied. It holds in report
// mode too, since the POST shows what would be denied.
func (a Admitted) declineUpgrade(r Request) *Refusal {
	if r.Method != http.MethodGet || !slices.Equal(r.Traits, []Trait{Upgrade}) {
		return nil
	}
	entries, _ := a.narrow(Request{Method: http.MethodPost})
	if e := modelEntry(entries); e != nil {
		return &Refusal{Reason: UpgradeDeclined, Basis: e.basis(a.target), Protocol: e.api}
	}
	return nil
}

// withUpgradeStatus gives the same status to any other Upgrade there, which is denied.
func (a Admitted) withUpgradeStatus(r Request, refusal *Refusal) *Refusal {
	if e := modelEntry(a.entries); e != nil && slices.Contains(r.Traits, Upgrade) {
		refusal.Protocol = e.api
		refusal.Response.Status = http.StatusUpgradeRequired
	}
	return refusal
}

// modelEntry returns the first entry that has a model's api, or nil.
func modelEntry(entries []*entry) *entry {
	for _, e := range entries {
		if e.api != nil && e.api.Hosts != nil {
			return e
		}
	}
	return nil
}
