package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// hostPorts are the machine's loopback ports that the command may reach.
type hostPorts []uint16

var errHostPortUnisolated = hint.Add(errors.New("--no-isolate cannot be used with --host-port"),
	"leave out one of them; a command that is not isolated reaches every port")

func (h *hostPorts) addTo(flags *pflag.FlagSet) {
	flags.Func("host-port", "let the command reach `PORT` of this machine's localhost; repeatable", h.add)
}

func (h *hostPorts) add(text string) error {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	switch {
	case err != nil || port == 0:
		return errors.New("want one port, from 1 to 65535, with no host")
	case slices.Contains(*h, uint16(port)):
		return errors.New("that port is given twice")
	case len(*h) == sandbox.MaxHostPorts:
		return fmt.Errorf("the limit is %d ports", sandbox.MaxHostPorts)
	}
	*h = append(*h, uint16(port))
	return nil
}
