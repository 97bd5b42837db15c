package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/proxy"
)

// This file ends the proxy's connections and fetches once the command has ended or stopped.

const (
	// quietPeriod lets the connections that the command has just closed end by themselves.
	quietPeriod = 200 * time.Millisecond
	// uploadDrain is how long servers get to read what the command sent before it ended.
	uploadDrain = 30 * time.Second
)

// drain ends the connections of a command that has ended with status. A program may
// exit as soon as the kernel has taken its last write, so those bytes are delivered first.
func drain(ctx context.Context, server *proxy.Server, status int, say safetext.Printer) error {
	limit := uploadDrain
	if wasStopped(status) {
		limit = quietPeriod
	}
	waiting, stopWaiting := context.WithTimeout(ctx, limit)
	defer stopWaiting()
	waiting, stopListening := signal.NotifyContext(waiting, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stopListening()

	draining, cutAll := context.WithCancel(ctx)
	defer cutAll()
	undelivered := make(chan []string, 1)
	go func() {
		undelivered <- awaitUploads(waiting, server.Uploading)
		cutAll()
	}()
	err := server.Shutdown(draining)
	stopWaiting()
	targets := <-undelivered
	if len(targets) == 0 || wasStopped(status) {
		return err
	}
	slices.Sort(targets)
	list := strings.Join(slices.Compact(targets), ", ")
	reset := hint.Addf(fmt.Errorf("%s did not read all that the command sent, so the connection was reset", list),
		"a server gets %s after the command ends; have the command wait for its answer", uploadDrain)
	if status == 0 {
		return errors.Join(err, reset)
	}
	// A command that has failed may have given up on that upload, and its status says why.
	say("warning: %w", reset)
	return err
}

// wasStopped reports whether a signal has ended the command, which was then meant to stop at once.
func wasStopped(status int) bool {
	stopSignals := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGKILL, syscall.SIGTERM}
	return slices.Contains(stopSignals, syscall.Signal(status-128))
}

// awaitUploads returns nil once nothing has been uploading for quietPeriod. If ctx ends
// first, it returns what still is.
func awaitUploads(ctx context.Context, uploading func() []string) []string {
	// One look could fall between two writes of an upload.
	const looks = 4
	for quiet := 0; quiet < looks; {
		select {
		case <-ctx.Done():
			return uploading()
		case <-time.After(quietPeriod / looks):
		}
		quiet++
		if len(uploading()) > 0 {
			quiet = 0
		}
	}
	return nil
}

// finishFetches lets the fetches that the command has left behind run their course, since
// cutting them would show their origins when it ended.
func finishFetches(ctx context.Context, server *proxy.Server, say safetext.Printer) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer explainWait(say, "; Ctrl-C cuts them").Stop()
	server.PauseFetches(ctx)
}

// pauseFetches returns what run must do before it stops along with its command. A command
// could otherwise set the pace of the proxy's reads, by stopping and continuing itself.
func pauseFetches(ctx context.Context, server *proxy.Server, say safetext.Printer) func() (resume func()) {
	return func() func() {
		defer explainWait(say, ", before stopping").Stop()
		return server.PauseFetches(ctx)
	}
}

// explainWait says why run waits, unless the timer is stopped soon.
func explainWait(say safetext.Printer, ending string) *time.Timer {
	return time.AfterFunc(quietPeriod, func() {
		say("waiting up to 30s for fetches under links to end%s", ending)
	})
}
