package run

import (
	"slices"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/policy"
)

// planFiles returns the layout of the command's files, or nil if they are not confined.
// caDir, if set, holds the certificates that the command must trust.
func (o Options) planFiles(caDir string) (*mounts.Plan, error) {
	if !o.Confine {
		return nil, nil
	}
	p := o.Proxy.Policy
	request := mounts.Spec{
		Write:     o.Write,
		Read:      slices.Clone(o.Read),
		Protected: p.RuleFiles(),
		Hidden:    append(secretFiles(p), tokenFiles(p)...),
	}
	if o.AuditLog != "" {
		request.Protected = append(request.Protected, o.AuditLog)
	}
	if o.HostsFile != "" {
		request.Protected = append(request.Protected, o.HostsFile)
	}
	if caDir != "" {
		request.Read = append(request.Read, caDir)
	}
	planned, err := mounts.NewPlan(request)
	if err != nil {
		return nil, err
	}
	return planned, planned.CheckCommand(o.Argv[0])
}

// tokenFiles returns every role's token_file.
func tokenFiles(p *policy.Policy) []string {
	var files []string
	for _, role := range p.Roles() {
		if file := p.TokenFile(role); file != "" {
			files = append(files, file)
		}
	}
	return files
}

// secretFiles returns the files of every role's secrets.
func secretFiles(p *policy.Policy) []string {
	var files []string
	for _, role := range append(p.Roles(), "") {
		for _, s := range p.Secrets(role) {
			if s.File != "" {
				files = append(files, s.File)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
