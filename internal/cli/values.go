package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"
)

// File returns a flag that names one file. An unset shell variable or a second
// value is an error, since either would silently drop a policy or a log.
func File(name *string) pflag.Value { return fileFlag{name} }

type fileFlag struct{ name *string }

func (f fileFlag) String() string { return *f.name }
func (f fileFlag) Type() string   { return "file" }

func (f fileFlag) Set(s string) error {
	switch {
	case s == "":
		return errors.New("the file name is empty")
	case *f.name != "":
		return errors.New("it may be given only once")
	}
	*f.name = s
	return nil
}

// Count returns a decimal flag with a lower bound. pflag's own would read 010 as eight.
func Count(n *int, least int) pflag.Value { return countFlag{n, least} }

type countFlag struct {
	n     *int
	least int
}

func (c countFlag) String() string { return strconv.Itoa(*c.n) }
func (c countFlag) Type() string   { return "int" }

func (c countFlag) Set(s string) error {
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil || int(n) < c.least {
		return fmt.Errorf("want a whole number, %d or more", c.least)
	}
	*c.n = int(n)
	return nil
}
