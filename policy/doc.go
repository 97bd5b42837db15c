// Package policy decides what may be fetched. It has no network, clock or
// logger, so every program that asks it gets the same verdict.
//
// Each step returns the value that the next one needs:
//
//	target, err := policy.ParseURL(raw)      // canonical, once
//	admitted, err := p.Admit(role, target)   // the lists; before any DNS query
//	admitted, err = admitted.Permit(request) // if the request can be read
//	pinned, err := admitted.Pin(addresses)   // every address in the answer
//
// [Policy.Judge] runs the last three in that order.
// Zero values refuse, and every refusal is a [*Refusal].
//
// # Where to start
//
// entry.go says what one entry of an allow list admits, and policy.go and roles.go hold
// the rest of a loaded policy. The load*.go files turn YAML and flags into those, starting
// at [Load]. The judge*.go files give verdicts, with one file for each step above, and one
// each for the keys methods, inspect, api and links. model.go has the defaults for a model's host.
// reason.go is the table of all reasons for a refusal.
package policy
