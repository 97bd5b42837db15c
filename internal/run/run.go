// Package run is "fetchgate run": it runs a command whose only network is a proxy of its own.
//
// Start at [Run], which lists the steps. The command's variables are all decided in env.go,
// and the credentials that it must not get are found in secrets.go. Below this package,
// mounts plans which files the command sees, trust makes its programs trust the run's CA,
// and sandbox starts it. agents has what each coding agent needs, and agent.go applies that.
package run

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/run/agents"
	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/run/trust"
	"github.com/fetchgate/fetchgate/internal/serve/tune"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
)

// exitRefused is the status for a command that succeeded, under [Options.FailOnDeny].
const exitRefused = 3

// Options describe one run. Most are the flags of the same name.
type Options struct {
	Proxy   proxy.Config // has the policy, the resolver and the parent proxy; Run adds the role, log and CA
	Sandbox sandbox.Spec // Run adds the plan of the files.
	Files   mounts.Spec  // has the paths that flags name; Run adds the rest

	Agent *agents.Agent // may be nil; its hosts and secrets are in the policy

	Confine    bool   // Without it, only the audit log among Files is used.
	PolicyFile string // It is for messages, and "" if only flags made the policy.
	Role       string
	Labels     []string // each KEY=VALUE
	Env        []string // each NAME, PREFIX* or NAME=VALUE
	FailOnDeny bool

	Say safetext.Printer // gets the warnings and the summary
}

// Run runs the command, and returns its status as a shell would. An error is fetchgate's own.
func Run(ctx context.Context, o Options) (status int, err error) {
	// Secrets come first, since later errors quote arguments, and one of those may hold a value.
	secrets, err := o.settleSecrets()
	if err != nil {
		return 0, err
	}
	if err := o.checkFlags(); err != nil {
		return 0, err
	}
	if err := o.checkAgent(secrets); err != nil {
		return 0, err
	}
	stopFollowing, err := o.openLog()
	if err != nil {
		return 0, err
	}
	defer stopFollowing()
	o.warnOfVisibleCredentials(secrets)

	// The run has a CA of its own, whose key is never written.
	if o.Proxy.CA, err = ca.Ephemeral(o.caHosts()); err != nil {
		return 0, err
	}
	var caDir caFolder
	defer caDir.remove()
	if err := caDir.create(); err != nil {
		return 0, err
	}
	env, withheld, err := o.newEnv(parseEnv(os.Environ()), secrets, &caDir)
	if err != nil {
		return 0, err
	}
	server, seen, err := o.newProxy()
	if err != nil {
		return 0, err
	}

	journal := &sweep.Journal{Say: o.Say, Reaches: o.admits}
	finishSweep := sync.OnceValue(journal.Finish)
	defer func() { err = errors.Join(err, finishSweep()) }()
	plan, err := o.planFiles(env, &caDir, journal)
	if err != nil {
		return 0, err
	}
	env.addLaunchers(plan)
	box, err := o.startSandbox(plan, env)
	if err != nil {
		return 0, err
	}
	caDir.releaseSignals()
	sandbox.ForbidCoreDump() // This process holds the secrets, and the variables that were withheld.
	served, err := serve(ctx, server, box)
	if err != nil {
		return 0, err
	}
	stopGrants := o.offerGrants(ctx, server)

	trace := tracer{findMentions(o.Sandbox.Argv, env["HOME"]), withheld, plan}
	trace.warnOfSilentLosses(o.Say)
	env.addProxy(box.Proxy.Addr().(*net.TCPAddr).Port, !o.Sandbox.NoIsolate)
	status, err = box.Run(env.list(), pauseFetches(ctx, server, o.Say))
	stopGrants()
	if err != nil {
		return 0, err
	}
	_ = finishSweep() // It does not wait for the connections. Its error is returned above.

	finishFetches(ctx, server, o.Say)
	err = errors.Join(drain(ctx, server, status, o.Say), <-served)
	return o.conclude(status, seen, trace), err
}

// settleSecrets adds the models' secrets to the policy, and reads them all.
func (o *Options) settleSecrets() (secrets Secrets, err error) {
	if o.Proxy.Policy, err = o.withModelSecrets(); err != nil {
		return Secrets{}, err
	}
	if secrets, err = o.readSecrets(); err != nil {
		return Secrets{}, err
	}
	return secrets, secrets.checkArguments(os.Args[1:])
}

// checkFlags checks the labels, the role and the command, and gives the proxy the labels.
func (o *Options) checkFlags() (err error) {
	if o.Proxy.Labels, err = audit.ParseLabels(o.Labels); err != nil {
		return err
	}
	if err := check.Role(o.Proxy.Policy, o.Role); err != nil {
		return err
	}
	if len(o.Sandbox.Argv) == 0 && o.Agent != nil {
		o.Sandbox.Argv = o.Agent.Command
	}
	if len(o.Sandbox.Argv) == 0 {
		return hint.New("there is no command",
			"put it after --, as in: fetchgate run --allow example.com -- curl https://example.com/")
	}
	return nil
}

// openLog gives the proxy its audit log, and follows that file's rotation.
func (o *Options) openLog() (stopFollowing func(), err error) {
	if o.Files.AuditLog == "" {
		o.Proxy.Audit = io.Discard
		return func() {}, nil
	}
	log, err := audit.OpenFile(o.Files.AuditLog)
	if err != nil {
		return nil, err
	}
	o.Proxy.Audit = log
	return log.Follow(o.Say), nil
}

// newProxy returns the run's proxy, and the summarizer that gets its records.
func (o Options) newProxy() (*proxy.Server, *summarizer, error) {
	seen, err := newSummarizer(o.Proxy.Policy, o.PolicyFile)
	if err != nil {
		return nil, nil, err
	}
	o.Proxy.OnRecord = seen.add
	o.Proxy.Role = &o.Role
	server, err := proxy.New(o.Proxy)
	return server, seen, err
}

// admits reports whether the policy lets the command reach a URL's host.
func (o Options) admits(url string) bool {
	target, err := policy.ParseURL(url)
	if err == nil {
		_, err = o.Proxy.Policy.Admit(o.Role, target)
	}
	return err == nil
}

// planFiles returns nil for a command that is not confined.
func (o Options) planFiles(env Env, caDir *caFolder, journal *sweep.Journal) (*mounts.Plan, error) {
	if !o.Confine {
		return nil, nil
	}
	store, err := trust.NSSStore(o.Proxy.CA)
	if err != nil {
		return nil, err
	}
	spec := o.Files
	if spec.Agent, err = o.agentHome(env); err != nil {
		return nil, err
	}
	spec.Command = o.Sandbox.Argv[0]
	spec.Env = o.withUnsetByAgent(env)
	spec.Seeds = []mounts.Seed{{Path: filepath.Join(env["HOME"], trust.NSSPath), Mode: 0o600, Content: store}}
	spec.Policy = o.Proxy.Policy
	spec.CADir = caDir.path
	spec.Trust = caDir.trust
	spec.Journal = journal
	return mounts.NewPlan(spec)
}

// startSandbox starts a sandbox that waits to run the command.
func (o Options) startSandbox(plan *mounts.Plan, env Env) (*sandbox.Sandbox, error) {
	spec := o.Sandbox
	spec.Argv = o.afterCleaningHistory(plan)
	spec.Files = plan
	spec.Nested = isNested()
	if spec.NoIsolate {
		o.Say("warning: with --no-isolate the command is not confined, and can go round the proxy")
	}
	box, err := sandbox.Start(spec, env.list())
	if err == nil && spec.Nested {
		o.Say("warning: %s", sandbox.NestedAdvice) // This is the cause of the failures to come.
	}
	return box, err
}

// serve starts the proxy on a sandbox's listeners. The channel gets the error with which it ends.
func serve(ctx context.Context, server *proxy.Server, box *sandbox.Sandbox) (<-chan error, error) {
	if box.Direct != nil {
		if err := server.ServeDirect(proxy.DirectSockets(*box.Direct)); err != nil {
			return nil, err
		}
	}
	go tune.Cores(ctx)
	server.ServeHostPorts(box.HostPorts)
	server.ServePublished(box.Published, box.DialPublished)
	served := make(chan error, 1)
	go func() { served <- server.Serve(box.Proxy) }()
	return served, nil
}

// conclude says what stood in the command's way, and returns the run's status.
func (o Options) conclude(status int, seen *summarizer, trace tracer) int {
	stopped := seen.lines()
	for _, line := range append(seen.grants(), stopped...) {
		o.Say("%s", line)
	}
	trace.explain(status, len(stopped) > 0, o.Say)
	if status == 0 && o.FailOnDeny && seen.sawRefusal() {
		return exitRefused
	}
	return status
}
