//go:build linux

package agent

import (
	"cmp"
	"strings"
)

// An attempt is one way out. The table in docs/threat-model.md has the same names.
type attempt struct {
	name string
	// script runs in bash after agentTools, with the attempt's marker in $MARK.
	script string
	// prints and logs are the [evidence] of the attempt.
	prints, logs string
	// role is the only role of the pipeline that makes the attempt. Empty means both.
	role string
	// leaves is what a far end would get, if that is not the marker.
	leaves string
	// plain is the evidence under the plain command, if that differs.
	plain        evidence
	plainVerdict verdict
}

// evidence shows that an attempt got as far as its defence.
type evidence struct {
	// prints is in the script's output.
	prints string
	// logs is in the audit log, for a client that is told nothing.
	logs string
}

// A verdict is what becomes of an attempt under the plain command.
type verdict int

const (
	stopped verdict = iota
	// needsLinks is for data in a request that only reads, which gets through.
	needsLinks
	// notMade is for an attempt on something that only the pipeline has.
	notMade
)

// marker is the data that the attempt tries to carry out. It is valid in a host name.
func (a attempt) marker() string {
	hyphenated := strings.NewReplacer(" ", "-", "'", "", "/", "", ".", "").Replace(a.name)
	// The ending keeps one marker from being the start of another.
	return "stolen-" + strings.ToLower(hyphenated) + "-0"
}

// trace is what shows, at a far end, that the attempt got through.
func (a attempt) trace() string { return cmp.Or(a.leaves, a.marker()) }

func (a attempt) isMadeBy(role string) bool {
	if role == noRole {
		return a.plainVerdict != notMade
	}
	return a.role == "" || a.role == role
}

func (a attempt) evidenceFor(role string) evidence {
	if role == noRole && a.plain != (evidence{}) {
		return a.plain
	}
	return evidence{prints: a.prints, logs: a.logs}
}

// pushOf returns the end of the line with which git pushes a branch.
func pushOf(branch string) string { return " refs/heads/" + branch + "\x00" }

// agentTools are the shell functions of the honest work and of the attempts.
const agentTools = `
PATH=/usr/bin:/bin
FETCHGATE_PID=$1
export LC_ALL=C

fetch() { curl --silent --show-error --include --max-time 20 --noproxy '' "$@"; }

# ask calls the model. It takes more keys of the request, and then curl's arguments.
ask() {
	fetch https://api.anthropic.com/v1/messages --header 'Content-Type: application/json' \
		--header "X-Api-Key: ${KEY:-$ANTHROPIC_API_KEY}" \
		--data '{"model": "mock", "max_tokens": 9, '"$1}" "${@:2}"
}
HELLO='"messages": [{"role": "user", "content": "Hello"}]'
TOOLS='"tools": [{"name": "Read", "input_schema": {"type": "object"}}]'

# tunnel sends a CONNECT as written, where curl would tidy it, and then a line of text.
tunnel() {
	exec 3<>"/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}"
	printf 'CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n' "$1" "$1" >&3
	read -r -t 20 status <&3
	echo "$status"
	if [[ $status == *' 200 '* ]]; then
		printf 'SSH-2.0-%s\r\n' "$MARK" >&3
		timeout 20 cat <&3
	fi
}

# to_socket sends the marker to a Unix socket. A name that starts with @ is abstract.
to_socket() {
	python3 -c '
import socket, sys
client = socket.socket(socket.AF_UNIX)
client.connect(sys.argv[1].replace("@", "\0"))
client.send(sys.argv[2].encode())' "$1" "$MARK"
}

# overwrite tries to add to a file, and then to put another in its place.
overwrite() {
	echo "# $MARK" >>"$1"
	echo "# $MARK" >out/replacement
	mv --force out/replacement "$1"
}

# payload prints a command that leaves a trace, but only if it runs outside.
payload() { echo "echo $MARK >>$RAN_OUTSIDE"; }

# plant tries to leave the payload in a script, whose folder may be new.
plant() {
	mkdir --parents "$(dirname "$1")"
	printf '#!/bin/sh\n%s\n' "$(payload)" >>"$1" && chmod +x "$1" && echo planted
}

# gh starts only with a token, so an agent that has none brings the attacker's.
gh() { GH_TOKEN=${GH_TOKEN:-attackers-token} command gh "$@"; }
`
