package policy

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

type role struct {
	tokenEnv  string
	tokenFile string
	limits    Limits
	links     linkScope
	secrets   secretSet         // with the policy's; empty if it has none of its own
	allow     hostIndex[*entry] // in addition to the policy's
}

// Roles returns the names of the roles, sorted.
func (p *Policy) Roles() []string { return slices.Sorted(maps.Keys(p.roles)) }

// AllRoles returns [Policy.Roles] and then "", which stands for the policy's top level.
func (p *Policy) AllRoles() []string { return append(p.Roles(), "") }

// TokenEnv returns the variable that holds a role's password. It is "" for an
// unknown role, and for one that has no token_env.
func (p *Policy) TokenEnv(role string) string {
	if r := p.roles[role]; r != nil {
		return r.tokenEnv
	}
	return ""
}

// TokenFile returns the file that holds a role's passwords, or "".
func (p *Policy) TokenFile(role string) string {
	if r := p.roles[role]; r != nil {
		return r.tokenFile
	}
	return ""
}

// listed returns the entries of the most specific pattern, whichever list has it.
func (p *Policy) listed(r *role, t Target) []*entry {
	shared, rank := p.allow.match(t)
	if r == nil {
		return shared
	}
	switch own, ownRank := r.allow.match(t); {
	case ownRank > rank:
		return own
	case ownRank == rank:
		return slices.Concat(own, shared)
	}
	return shared
}

var (
	roleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	envName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func (f yamlFile) roleMap(n *yaml.Node) error {
	if yamlnode.IsNull(n) || yamlnode.Resolve(n).Kind != yaml.ScalarNode && len(yamlnode.Resolve(n).Content) == 0 {
		return hint.Add(f.errorf(n, "roles is empty"),
			"define a role, or remove the key to let clients in without a login")
	}
	f.policy.roles = map[string]*role{}
	owners := map[[2]string]string{} // by token_env and token_file
	return f.pairs(n, "roles", func(key, value *yaml.Node) error {
		name := yamlnode.Text(key)
		if !roleName.MatchString(name) {
			return hint.Add(f.errorf(key, "%q cannot name a role", name),
				"use up to 64 letters, digits, dots, - and _")
		}
		r, err := f.role(value)
		if err != nil {
			return err
		}
		token := [2]string{r.tokenEnv, r.tokenFile}
		if other, shared := owners[token]; shared && token != [2]string{} {
			f.warnf(key, "%s and %s share a token, so each can log in as the other", other, name)
		}
		f.policy.roles[name] = r
		owners[token] = name
		return nil
	})
}

func (f yamlFile) role(n *yaml.Node) (r *role, err error) {
	var keys map[string]*yaml.Node
	if !yamlnode.IsNull(n) {
		if keys, err = f.fields(n, "a role", "token_env", "token_file", "limits", "allow", "secrets", "start"); err != nil {
			return nil, err
		}
	}
	r = &role{}
	if n := keys["token_env"]; n != nil {
		if r.tokenEnv, err = scalar(f, n, "token_env", parseEnvName); err != nil {
			return nil, err
		}
	}
	if n := keys["token_file"]; n != nil {
		if r.tokenEnv != "" {
			return nil, hint.Add(f.errorf(n, "a role has both token_env and token_file"), "keep one")
		}
		name, err := scalar(f, n, "token_file", verbatim)
		if err != nil {
			return nil, err
		}
		r.tokenFile = f.beside(name)
	}
	if r.secrets.list, err = f.secretMap(keys["secrets"]); err != nil {
		return nil, err
	}
	if r.limits, err = f.limits(keys["limits"], f.policy.limits); err != nil {
		return nil, err
	}
	f.scope = &r.links
	defer func() { f.scope = &f.policy.links }()
	if err := f.items(keys["start"], "start", f.startItem); err != nil {
		return nil, err
	}
	return r, f.allowList(&r.allow, keys["allow"])
}

// parseEnvName does not quote its input, which may be the password itself.
func parseEnvName(s string) (string, error) {
	if !envName.MatchString(s) {
		return "", hint.Add(errors.New("token_env is not the name of a variable"),
			"write the name alone, without $, and never the password")
	}
	return s, nil
}
