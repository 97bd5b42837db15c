//go:build !linux

package grant

import "net"

func ownPeer(*net.UnixConn) (pid int, err error) { return 0, errStranger }

func checkCaller(*net.UnixConn) error { return errStranger }

func showsLines() bool { return false }
