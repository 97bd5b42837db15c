package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/proxy"
)

// finishFetches lets the fetches that the command has left behind run their course, since
// cutting them would show their origins when it ended.
func finishFetches(cmd *cobra.Command, server *proxy.Server) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	briefly, cancel := context.WithTimeout(ctx, runDrain)
	defer cancel()
	if server.FinishFetches(briefly) {
		return
	}
	cli.Say(cmd, "waiting up to 30s for fetches under links to end; Ctrl-C cuts them")
	server.FinishFetches(ctx)
}
