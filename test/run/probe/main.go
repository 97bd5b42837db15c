//go:build linux

// Command probe is both ends of a test of fetchgate run: it sets the scene
// outside, and reports what a command can do inside.
package main

import (
	"os"
	"runtime"
)

var verbs = map[string]func(args []string){
	"user": asUser, "namespace": inNamespace, "resolver": withResolver, "no-unshare": withoutNamespaces,
	"send": send, "lookup": lookup, "serve": serve, "calls": calls, "signals": signals,
	"hunt": hunt, "echo": echo,
}

func main() {
	runtime.LockOSThread() // capabilities and filters belong to the thread that calls exec
	verbs[os.Args[1]](os.Args[2:])
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
