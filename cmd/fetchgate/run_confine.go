package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// confineOptions are the flags that confine a command's files and processes.
type confineOptions struct {
	confine bool
	write   []string
	read    []string
}

func (c *confineOptions) addTo(flags *pflag.FlagSet) {
	flags.BoolVar(&c.confine, "confine", false,
		"make files read-only, hide the home and temporary folders, and other processes")
	flags.StringArrayVar(&c.write, "write", nil,
		"let the command change `PATH`, creating it if need be; repeatable, and implies --confine")
	flags.StringArrayVar(&c.read, "read", nil,
		"show `PATH` to the command, read-only; repeatable, and implies --confine")
}

func (c *confineOptions) isOn() bool { return c.confine || len(c.write) > 0 || len(c.read) > 0 }

// repairTempDir gives a confined command a TMPDIR that works, since it could not make one.
func (c *confineOptions) repairTempDir() error {
	if !c.isOn() || isFolder(os.TempDir()) {
		return nil
	}
	return os.Setenv("TMPDIR", defaultTempFolder)
}

var errConfineUnisolated = hint.Add(errors.New("--no-isolate cannot be used with --confine, --write or --read"),
	"leave out --no-isolate")

// planFiles returns the layout of the command's files, or nil if they are not confined.
// caDir, if set, holds the certificates that the command must trust.
func (o *runOptions) planFiles(p *policy.Policy, command, caDir string) (*mounts.Plan, error) {
	if !o.files.isOn() {
		return nil, nil
	}
	request := mounts.Spec{
		Write:     o.files.write,
		Read:      slices.Clone(o.files.read),
		Protected: p.RuleFiles(),
		Hidden:    append(secretFiles(p), tokenFiles(p)...),
	}
	if o.auditLog != "" {
		request.Protected = append(request.Protected, o.auditLog)
	}
	if o.hosts.Path != "" {
		request.Protected = append(request.Protected, o.hosts.Path)
	}
	if caDir != "" {
		request.Read = append(request.Read, caDir)
	}
	planned, err := mounts.NewPlan(request)
	if err != nil {
		return nil, err
	}
	return planned, planned.CheckCommand(command)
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
