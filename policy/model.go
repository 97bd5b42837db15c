package policy

import (
	"maps"
	"slices"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// This file has the defaults for the exact host of a model API that fetchgate can read.

// implyAPI gives e the API of its host, unless e says how that host is to be judged.
func (e *entry) implyAPI(p pattern) {
	if !p.wildcard && e.onlyReads() && e.paths == nil && e.inspect == inspectUnset {
		e.api = protocol.OfHost(p.name)
		e.apiIsImplied = e.api != nil
	}
}

// WithModelSecrets returns the policy in which a role also has, as secrets of each model's own
// host, the provider's usual variables that are set. It returns those secrets too.
//
// A variable that the policy declares, for any role or host, stays as declared. An entry that
// spells out its api gets none if the role has a secret for its host.
func (p *Policy) WithModelSecrets(role string, isSet func(variable string) bool) (*Policy, []Secret) {
	declared := p.AllSecrets()
	var added []Secret
	for _, api := range protocol.Models() {
		e := p.entryWithoutDeclaredSecret(role, api)
		for _, name := range api.KeyVariables {
			if e != nil && isSet(name) && indexOfSecret(declared, name) < 0 {
				added = append(added, Secret{Name: name, Hosts: []string{api.Host}, User: defaultSecretUser, Position: e.rule})
			}
		}
	}
	if len(added) == 0 {
		return p, nil
	}

	next := *p
	if own := p.roles[role]; own != nil {
		next.roles = maps.Clone(p.roles)
		next.roles[role] = new(*own)
	}
	r := next.role(role)
	r.secrets = newSecretSet(r.secrets.list, added)
	next.secretHosts = maps.Clone(p.secretHosts)
	maps.Copy(next.secretHosts, r.secrets.hosts)
	return &next, slices.Clone(added)
}

// entryWithoutDeclaredSecret returns the role's entry that takes api's usual variables, or nil.
func (p *Policy) entryWithoutDeclaredSecret(role string, api *protocol.Protocol) *entry {
	r := p.role(role)
	entries, specificity := p.match(r, Target{host: api.Host})
	for _, e := range entries {
		if specificity == exactMatch && e.api == api && (e.apiIsImplied || !r.secrets.hosts[api.Host]) {
			return e
		}
	}
	return nil
}
