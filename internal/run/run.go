// Package run is "fetchgate run": it runs a command whose only network is a proxy of its own.
//
// Start at [Run], which lists the steps. The command's variables are all decided in env.go,
// and the credentials that it must not get are found in secrets.go. Below this package,
// mounts plans which files the command sees, trust makes its programs trust the run's CA,
// and sandbox starts it.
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
	Files   mounts.Spec  // Run adds the command, the policy and the CA's folder.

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
	if o.Proxy.Policy, err = o.withModelSecrets(); err != nil {
		return 0, err
	}
	secrets, err := o.readSecrets()
	if err != nil {
		return 0, err
	}
	if err := secrets.checkArguments(os.Args[1:]); err != nil {
		return 0, err
	}
	if o.Proxy.Labels, err = audit.ParseLabels(o.Labels); err != nil {
		return 0, err
	}
	if err := check.Role(o.Proxy.Policy, o.Role); err != nil {
		return 0, err
	}
	if len(o.Sandbox.Argv) == 0 {
		return 0, hint.New("there is no command",
			"put it after --, as in: fetchgate run --allow example.com -- curl https://example.com/")
	}

	o.Proxy.Audit = io.Discard
	if o.Files.AuditLog != "" {
		log, err := audit.OpenFile(o.Files.AuditLog)
		if err != nil {
			return 0, err
		}
		o.Proxy.Audit = log
		stopFollowing := log.Follow(o.Say)
		defer stopFollowing()
	}
	o.warnOfVisibleCredentials(secrets)

	// The run has a CA of its own, whose key is never written.
	if o.Proxy.CA, err = ca.Ephemeral(o.Proxy.Policy.InspectedHosts(o.Role)); err != nil {
		return 0, err
	}
	var caDir caFolder
	defer caDir.remove()
	if err := caDir.create(); err != nil {
		return 0, err
	}
	env, withheld, err := o.newEnv(parseEnv(os.Environ()), secrets, caDir.path)
	if err != nil {
		return 0, err
	}

	seen, err := newSummarizer(o.Proxy.Policy, o.PolicyFile)
	if err != nil {
		return 0, err
	}
	o.Proxy.OnRecord = seen.add
	o.Proxy.Role = &o.Role
	server, err := proxy.New(o.Proxy)
	if err != nil {
		return 0, err
	}

	o.Files.Journal = &sweep.Journal{Say: o.Say, Reaches: o.admits}
	finishSweep := sync.OnceValue(o.Files.Journal.Finish)
	defer func() { err = errors.Join(err, finishSweep()) }()
	box, err := o.startSandbox(env, caDir.path)
	if err != nil {
		return 0, err
	}
	caDir.releaseSignals()
	sandbox.ForbidCoreDump() // This process holds the secrets, and the variables that were withheld.
	go tune.Cores(ctx)
	server.ServeHostPorts(box.HostPorts)
	served := make(chan error, 1)
	go func() { served <- server.Serve(box.Proxy) }()

	trace := tracer{findMentions(o.Sandbox.Argv, env["HOME"]), withheld, box.Files()}
	trace.warnOfSilentLosses(o.Say)
	env.addProxy(box.Proxy.Addr().(*net.TCPAddr).Port, !o.Sandbox.NoIsolate)
	status, err = box.Run(env.list(), pauseFetches(ctx, server, o.Say))
	if err != nil {
		return 0, err
	}
	_ = finishSweep() // It does not wait for the connections. Its error is returned above.

	finishFetches(ctx, server, o.Say)
	err = errors.Join(drain(ctx, server, status, o.Say), <-served)
	stopped := seen.lines()
	for _, line := range stopped {
		o.Say("%s", line)
	}
	trace.explain(status, len(stopped) > 0, o.Say)
	if status == 0 && o.FailOnDeny && seen.sawRefusal() {
		status = exitRefused
	}
	return status, err
}

// admits reports whether the policy lets the command reach a URL's host.
func (o Options) admits(url string) bool {
	target, err := policy.ParseURL(url)
	if err == nil {
		_, err = o.Proxy.Policy.Admit(o.Role, target)
	}
	return err == nil
}

// startSandbox plans the command's files, and starts a sandbox that waits to run it.
func (o Options) startSandbox(env Env, caDir string) (box *sandbox.Sandbox, err error) {
	spec := o.Sandbox
	spec.Nested = isNested()
	if spec.NoIsolate {
		o.Say("warning: with --no-isolate the command is not confined, and can go round the proxy")
	}
	if o.Confine {
		o.Files.Command = spec.Argv[0]
		o.Files.Env = env
		o.Files.Policy = o.Proxy.Policy
		o.Files.CADir = caDir
		store, err := trust.NSSStore(o.Proxy.CA)
		if err != nil {
			return nil, err
		}
		o.Files.Seeds = append(o.Files.Seeds,
			mounts.Seed{Path: filepath.Join(env["HOME"], trust.NSSPath), Mode: 0o600, Content: store})
		if spec.Files, err = mounts.NewPlan(o.Files); err != nil {
			return nil, err
		}
	}
	box, err = sandbox.Start(spec, env.list())
	if err == nil && spec.Nested {
		o.Say("warning: %s", sandbox.NestedAdvice) // This is the cause of the DNS failures to come.
	}
	return box, err
}
