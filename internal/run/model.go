package run

import (
	"fmt"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// withModelSecrets returns the policy in which the usual variables of each model's host are secrets.
func (o Options) withModelSecrets() (*policy.Policy, error) {
	p, added := o.Proxy.Policy.WithModelSecrets(o.Role, credential.IsSet)
	if len(added) == 0 || !o.Sandbox.NoIsolate {
		return p, nil
	}
	name, host := added[0].Name, added[0].Hosts[0]
	err := fmt.Errorf("--no-isolate cannot be used while %s is set: allowing %s makes it a secret, "+
		"which the command could read from fetchgate's process", name, host)
	return nil, hint.Addf(err, "leave out --no-isolate; or hand the command the key and the whole API, "+
		"with --allow-write %s --env %s in place of that host's entry", host, name)
}
