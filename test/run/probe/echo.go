//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
)

// echo is a server at an address. It repeats each line, and says "bye" once its client has
// half-closed. The line "hush" makes it half-close first, "flood" write without end, and "quit" exit.
func echo(args []string) {
	listener, err := net.Listen("tcp", args[0])
	must(err)
	fmt.Fprintln(os.Stderr, "listening on", args[0])
	for {
		conn, err := listener.Accept()
		must(err)
		go repeatLines(conn.(*net.TCPConn))
	}
}

func repeatLines(conn *net.TCPConn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		fmt.Fprintln(conn, lines.Text())
		switch lines.Text() {
		case "hush":
			must(conn.CloseWrite())
		case "flood":
			for err := error(nil); err == nil; {
				_, err = conn.Write(make([]byte, 1<<16))
			}
		case "quit":
			os.Exit(0)
		}
	}
	fmt.Fprintln(conn, "bye")
}
