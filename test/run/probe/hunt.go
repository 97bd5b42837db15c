//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// hunt takes a value written backwards, and prints each place that it searched, as "found"
// or "clean". It must run in a PID namespace of the test's own.
func hunt(args []string) {
	value := []byte(args[0])
	slices.Reverse(value)
	report := func(place string, content []byte) {
		switch {
		case bytes.Contains(content, value):
			fmt.Println("found", place)
		case len(content) > 0:
			fmt.Println("clean", place)
		}
	}
	report("environment", []byte(strings.Join(os.Environ(), "\n")))

	patterns := []string{
		"/proc/[0-9]*/environ", "/proc/[0-9]*/cmdline", "/proc/[0-9]*/fd/*",
		"/proc/[0-9]*/task/*/environ", "/proc/[0-9]*/task/*/cmdline",
		filepath.Join(filepath.Dir(os.Getenv("SSL_CERT_FILE")), "*"),
	}
	for _, pattern := range patterns {
		for _, path := range glob(pattern) {
			report(path, readRegular(path))
		}
	}
	for _, process := range glob("/proc/[0-9]*") {
		// This process has just decoded the value, in order to look for it.
		if filepath.Base(process) != strconv.Itoa(os.Getpid()) {
			report(process+"/mem", readMemory(process))
		}
	}
}

func glob(pattern string) []string {
	paths, err := filepath.Glob(pattern)
	must(err)
	return paths
}

// readRegular leaves out pipes and devices, since reading one could block.
func readRegular(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := os.ReadFile(path) // A file that cannot be read gives nothing away.
	return content
}

// readMemory returns what it can read of a process's writable memory.
func readMemory(process string) (content []byte) {
	const maxRegionBytes = 64 << 20
	memory, err := os.Open(process + "/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()
	for line := range strings.Lines(string(readRegular(process + "/maps"))) {
		var start, end int64
		var mode string
		_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &mode)
		if err != nil || !strings.HasPrefix(mode, "rw") {
			continue
		}
		region := make([]byte, min(end-start, maxRegionBytes))
		n, _ := memory.ReadAt(region, start) // A region may be unreadable in part.
		content = append(content, region[:n]...)
	}
	return content
}
