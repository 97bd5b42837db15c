package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/proxy"
)

const (
	// runDrain lets the connections that the command has just closed end by themselves.
	runDrain = 200 * time.Millisecond
	// uploadDrain is how long servers get to read what the command sent before it ended.
	uploadDrain = 30 * time.Second
)

// drainRun ends the connections of a command that has ended with status. A program may
// exit as soon as the kernel has taken its last write, so those bytes are delivered first.
func drainRun(cmd *cobra.Command, status int, server *proxy.Server) error {
	ctx := cmd.Context()
	// A command that a signal has ended was meant to stop at once, and its status says so.
	stopSignals := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGKILL, syscall.SIGTERM}
	wasStopped := slices.Contains(stopSignals, syscall.Signal(status-128))
	limit := uploadDrain
	if wasStopped {
		limit = runDrain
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
	if len(targets) == 0 || wasStopped {
		return err
	}
	if status == 0 {
		return errors.Join(err, undeliveredError(targets))
	}
	// A command that has failed may have given up on that upload, and its status says why.
	cli.Say(cmd, "warning: %w", undeliveredError(targets))
	return err
}

// awaitUploads returns nil once nothing has been uploading for runDrain. If ctx ends
// first, it returns what still is.
func awaitUploads(ctx context.Context, uploading func() []string) []string {
	// One look could fall between two writes of an upload.
	const looks = 4
	for quiet := 0; quiet < looks; {
		select {
		case <-ctx.Done():
			return uploading()
		case <-time.After(runDrain / looks):
		}
		quiet++
		if len(uploading()) > 0 {
			quiet = 0
		}
	}
	return nil
}

func undeliveredError(targets []string) error {
	slices.Sort(targets)
	return hint.Addf(fmt.Errorf("%s did not read all that the command sent, so the connection was reset", strings.Join(slices.Compact(targets), ", ")),
		"a server gets %s after the command ends; have the command wait for its answer", uploadDrain)
}
