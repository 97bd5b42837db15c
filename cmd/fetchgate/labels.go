package main

import (
	"github.com/spf13/pflag"
)

// labelFlag holds the values of --label.
type labelFlag []string

func (l *labelFlag) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(l), "label", nil,
		"put `KEY=VALUE` in the labels of every audit record; repeatable")
}
