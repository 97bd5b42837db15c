package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/proxy"
)

// finishFetches lets the fetches that the command has left behind run their course, since
// cutting them would show their origins when it ended.
func finishFetches(cmd *cobra.Command, server *proxy.Server) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer explainWait(cmd, "; Ctrl-C cuts them").Stop()
	server.PauseFetches(ctx)
}

// pauseFetches returns what run must do before it stops along with its command. A command
// could otherwise set the pace of the proxy's reads, by stopping and continuing itself.
func pauseFetches(cmd *cobra.Command, server *proxy.Server) func() (resume func()) {
	return func() func() {
		defer explainWait(cmd, ", before stopping").Stop()
		return server.PauseFetches(cmd.Context())
	}
}

// explainWait says why run waits, unless the timer is stopped soon.
func explainWait(cmd *cobra.Command, ending string) *time.Timer {
	return time.AfterFunc(runDrain, func() {
		cli.Say(cmd, "waiting up to 30s for fetches under links to end%s", ending)
	})
}
