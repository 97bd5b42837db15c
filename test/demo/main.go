// Demo serves the invented sites of the README and docs/getting-started.md, and opens a
// shell in which fetchgate reaches them. Start it with "go run ./test/demo". It listens
// only on loopback, and removes its folder when the shell exits.
package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// standInAddress looks public, so the sites need no more of a policy than real ones do. Nothing
// dials it: fetchgate only names it to the demo's parent proxy, which ignores it.
const standInAddress = "192.88.98.1"

//go:embed files
var embedded embed.FS

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) > 1 {
		return errors.New("it takes no arguments")
	}
	certificate, caPEM, err := newCertificate()
	if err != nil {
		return err
	}
	parent, err := serve(certificate)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "fetchgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := writeFiles(dir, caPEM); err != nil {
		return err
	}
	fmt.Println("The demo sites are up. Type exit to stop them and delete this folder.")
	return runShell(dir, parent)
}

// writeFiles fills dir with the tutorial's files, the CA's certificate and the hosts file.
func writeFiles(dir string, caPEM []byte) error {
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return err
	}
	hostsFile := standInAddress + " " + strings.Join(hosts, " ") + "\n127.0.0.1 intranet.example\n"
	return errors.Join(
		os.CopyFS(dir, files),
		os.WriteFile(filepath.Join(dir, "ca.pem"), caPEM, 0o644),
		os.WriteFile(filepath.Join(dir, "hosts"), []byte(hostsFile), 0o644),
	)
}

// runShell runs bash in dir until it exits. The user's start-up files and fetchgate
// settings are left out, since they could send the tutorial's requests elsewhere.
func runShell(dir, parent string) error {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "FETCHGATE_")
	})
	shell := exec.Command("bash", "--norc")
	shell.Dir = dir
	shell.Stdin = os.Stdin
	shell.Stdout = os.Stdout
	shell.Stderr = os.Stderr
	shell.Env = append(inherited,
		"PS1=demo$ ",
		"HISTFILE=",
		"API_KEY="+apiKey,
		"SSL_CERT_FILE="+filepath.Join(dir, "ca.pem"),
		"CURL_CA_BUNDLE="+filepath.Join(dir, "ca.pem"),
		"FETCHGATE_HOSTS_FILE="+filepath.Join(dir, "hosts"),
		"FETCHGATE_UPSTREAM_PROXY=http://"+parent,
		// No DNS server answers here, so a name outside the hosts file fails on this machine.
		"FETCHGATE_DNS="+parent,
	)
	err := shell.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil // The status is that of the user's last command, not a fault of the demo.
	}
	return err
}
