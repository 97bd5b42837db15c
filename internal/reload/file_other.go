//go:build !linux

package reload

import "os"

func changeTime(f os.FileInfo) int64 { return f.ModTime().UnixNano() }

func openForWriting(string) bool { return false }
