package policy

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// An Agent is what a coding agent adds to a policy's top level: the providers for which there
// is a key, or all of them if there is none.
type Agent struct {
	Rule      string // names its entries and secrets, in place of a file and a line
	Providers []Provider
	IsSet     func(variable string) bool
}

// A Provider is one source of an [Agent]'s models.
type Provider struct {
	Policy []byte   // in YAML, with only the keys allow, secrets and unless_listed
	Keys   []string // the names of those secrets
}

// IsAgentRule reports whether a record's rule is that of an agent's entry.
func IsAgentRule(rule string) bool { return strings.HasPrefix(rule, "--agent ") }

// An optionalEntry is an item of a provider's unless_listed.
type optionalEntry struct {
	file *yamlFile
	item *yaml.Node
}

// addAgent must run once the policy's own secrets have been read, since a variable that is
// declared stays as declared.
func (l *loader) addAgent(a *Agent) error {
	if a == nil {
		return nil
	}
	declared := slices.Concat(l.policy.AllSecrets(), l.flagSecrets)
	isDeclared := func(name string) bool { return indexOfSecret(declared, name) >= 0 }
	providers := slices.DeleteFunc(slices.Clone(a.Providers), func(p Provider) bool {
		return !slices.ContainsFunc(p.Keys, a.IsSet) && !slices.ContainsFunc(p.Keys, isDeclared)
	})
	if len(providers) == 0 {
		providers = a.Providers
	}
	for _, provider := range providers {
		fmt.Fprintf(l.digest, "%s %d\n%s", a.Rule, len(provider.Policy), provider.Policy)
		f := &yamlFile{loader: l, name: a.Rule, isBuiltIn: true}
		f.root, _, f.err = yamlnode.Parse(a.Rule, provider.Policy)
		keys := f.fields(f.root, "a provider", "allow", "secrets", "unless_listed")
		for item := range f.items(keys["allow"], "allow") {
			f.allowItem(item)
		}
		for item := range f.items(keys["unless_listed"], "unless_listed") {
			l.optionalEntries = append(l.optionalEntries, optionalEntry{f, item})
		}
		for _, s := range f.secretMap(keys["secrets"]) {
			if a.IsSet(s.Name) && !isDeclared(s.Name) {
				l.policy.top.secrets.list = append(l.policy.top.secrets.list, s)
			}
		}
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

// addOptionalEntries adds those for whose host the user has no entry. One would otherwise
// replace the user's wildcard, or undo a rule.
func (l *loader) addOptionalEntries() error {
	p := l.policy
	for _, optional := range l.optionalEntries {
		f := optional.file
		t := Target{host: f.scalarText(f.fields(optional.item, "an entry", entryKeys...)["host"], "a host")}
		if !slices.ContainsFunc(p.AllRoles(), func(role string) bool { return len(p.listed(role, t)) > 0 }) {
			f.allowItem(optional.item)
		}
		if f.err != nil {
			return f.err
		}
	}
	return nil
}
