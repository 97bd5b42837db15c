// Package agents knows the coding agents that --agent can name. Each is one file in this
// folder, NAME.yml, whose keys are the fields of [Agent]. A new agent needs no other change,
// unless it obeys files of a project that mounts/protect.go does not list yet.
package agents

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/policy"
)

//go:embed *.yml
var dataFiles embed.FS

const extension = ".yml"

// An Agent is what one data file says. Its paths are relative to the command's home folder.
type Agent struct {
	Name string `yaml:"-"`
	Text string `yaml:"-"` // the whole file

	// Command is run if the user gives none.
	Command []string `yaml:"command"`
	// Install tells a user who lacks the program how to get it.
	Install string `yaml:"install"`
	// Providers are those whose models the agent can use. It needs a key for one of them.
	Providers []Provider `yaml:"providers"`
	// MissingKey tells a user who has no key how to get one, also with a subscription.
	MissingKey string `yaml:"missing_key"`
	// Variables are templates, by name. One that comes out empty is unset.
	Variables map[string]string `yaml:"variables"`
	// Files are templates, by path. A path that ends in / is an empty folder. Each run gets them afresh.
	Files map[string]string `yaml:"files"`
	// ProjectFiles are those that the agent insists on making in a project's settings, which are
	// read-only. If the folder of one is there, the agent sees it with this content.
	ProjectFiles map[string]string `yaml:"project_files"`
	// History lists what lasts from run to run: folders, which end in /, and files that are
	// only ever changed in place. None may hold what the agent runs or takes as a setting.
	History []string `yaml:"history"`
	// CleanHistory is a shell script for an agent that keeps settings among its history. It takes
	// them out, inside the sandbox, and the command starts only if it succeeds.
	CleanHistory string `yaml:"clean_history"`
}

// A Provider is a policy with only the keys allow and secrets, and unless_listed. That has
// entries for what the agent cannot be kept from asking for, which give way to any of the user's.
type Provider policy.Provider

// UnmarshalYAML keeps the provider as text, for the policy's own loader.
func (p *Provider) UnmarshalYAML(node *yaml.Node) (err error) {
	var parts struct{ Secrets yaml.Node }
	if err := node.Decode(&parts); err != nil {
		return err
	}
	for pair := range slices.Chunk(parts.Secrets.Content, 2) {
		p.Keys = append(p.Keys, pair[0].Value)
	}
	p.Policy, err = yaml.Marshal(node)
	return err
}

// Names returns the names of all agents, sorted.
func Names() []string {
	names, _ := fs.Glob(dataFiles, "*"+extension) // It fails only for a bad pattern.
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, extension)
	}
	return names
}

// Named reads the data file of an agent.
func Named(name string) (*Agent, error) {
	text, err := dataFiles.ReadFile(name + extension)
	if err != nil {
		return nil, fmt.Errorf("there is no such agent; the agents are %s", strings.Join(Names(), ", "))
	}
	a := &Agent{Name: name, Text: string(text)}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(a); err != nil {
		return nil, fmt.Errorf("%s%s: %w", name, extension, err)
	}
	return a, nil
}

// Flag returns the flag that names the agent, for messages and records.
func (a *Agent) Flag() string { return "--agent " + a.Name }

// Keys returns the variables in which the user may have a key for the agent.
func (a *Agent) Keys() (names []string) {
	for _, p := range a.Providers {
		names = append(names, p.Keys...)
	}
	return names
}

// Rules returns what the agent adds to a policy. isSet reports whether a variable has a value.
func (a *Agent) Rules(isSet func(variable string) bool) *policy.Agent {
	rules := &policy.Agent{Rule: a.Flag(), IsSet: isSet}
	for _, p := range a.Providers {
		rules.Providers = append(rules.Providers, policy.Provider(p))
	}
	return rules
}
