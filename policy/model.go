package policy

import (
	"cmp"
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
// hosts, the provider's usual variables that are set. It returns those secrets too.
//
// A variable that the policy declares, for any role or host, stays as declared. An entry that
// spells out its api gets none if the role has a secret for its host.
func (p *Policy) WithModelSecrets(role string, isSet func(variable string) bool) (*Policy, []Secret) {
	declared := p.AllSecrets()
	var added []Secret
	for _, api := range protocol.Models() {
		secret := p.modelSecret(role, api)
		for _, name := range api.KeyVariables {
			if secret.Hosts != nil && isSet(name) && indexOfSecret(declared, name) < 0 {
				secret.Name = name
				added = append(added, secret)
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

// modelSecret returns a secret without a name, for those of api's hosts that take its usual variables.
func (p *Policy) modelSecret(role string, api *protocol.Protocol) Secret {
	secret := Secret{User: defaultSecretUser, Query: api.KeyQuery}
	for _, host := range api.Hosts {
		if e := p.entryWithoutDeclaredSecret(role, api, host); e != nil {
			secret.Hosts = append(secret.Hosts, host)
			secret.Position = cmp.Or(secret.Position, e.rule)
		}
	}
	return secret
}

// entryWithoutDeclaredSecret returns the role's entry for host that takes api's usual variables, or nil.
func (p *Policy) entryWithoutDeclaredSecret(role string, api *protocol.Protocol, host string) *entry {
	r := p.role(role)
	entries, specificity := p.match(r, Target{host: host})
	for _, e := range entries {
		if specificity == exactMatch && e.api == api && (e.apiIsImplied || !r.secrets.hosts[host]) {
			return e
		}
	}
	return nil
}
