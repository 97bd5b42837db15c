//go:build !linux

package file

func askForWriters(string) writers { return unknownWriters }
