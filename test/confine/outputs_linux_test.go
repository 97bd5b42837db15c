package confine

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestAnOutputKeepsItsPast(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			echo past >out; echo past >extra
			run -- sh -c '
				echo 1 >/dev/stdout; echo 2 >&2; echo 3 >/dev/stderr; echo 4
				echo 5 >/dev/fd/7; truncate -s 0 /dev/fd/7 2>/dev/null; exit 9' >>out 2>>out 7>>extra
			echo $?; cat out extra | grep -v '^fetchgate: the command failed'
			{ echo past; run -- sh -c 'echo now >/dev/stdout'; echo later; } >out
			cat out`,
			"9\npast\n1\n2\n3\n4\npast\n5\npast\nnow\nlater\n")
	})
}

func TestAnOutputIsWholeWhenTheRunEnds(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			run -- sh -c 'sleep 100 & seq 500000' >>out; seq 500000 | cmp - out && echo whole
			run -- no-such-command 2>>errors; echo $?; cat errors
			run -- test -f /dev/stdout >new && echo a new file stays a file`,
			"whole\n127\nfetchgate: no-such-command: command not found\na new file stays a file\n")
	})
}

// Each command writes less in all than its pipe holds, so no write has to wait for room.
func TestRunsThatAppendToOneFileKeepTheirLinesWhole(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkdir ready
			for letter in a b c; do
				run --write ready -- python3 -c 'import os, sys
open("ready/" + sys.argv[1], "w")
while len(os.listdir("ready")) < 3: os.sched_yield()
for _ in range(9): os.write(1, sys.argv[1].encode() * 100000 + b"\n")' $letter >>out &
			done
			wait; tr -s abc <out | sort | uniq -c | xargs`,
			"9 a 9 b 9 c\n")
	})
}

func TestAnEmptyFileThatIsAppendedToCanBeLocked(t *testing.T) {
	rig.Need(t, "flock")
	asEachUser(t, func(s shell) {
		s.want(`
			{ run -- flock 9; flock -n lock true || echo locked; } 9>>lock`,
			"locked\n")
	})
}

func TestAnInputThatIsAlsoWritableCanBeRead(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			printf 'first\nsecond\n' >in
			{ read line; run -- cat; } <>in
			{ read line <&3; run -- sh -c 'cat <&3'; } 3<>in
			{ echo past; run -- sh -c 'echo 1 >/dev/stdout; echo 3 >/dev/fd/3' 3>&1; } 1<>out
			cat out`,
			"second\nsecond\npast\n1\n3\n")
	})
}

func TestLostOutputFailsTheRun(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		result := s.script(`
			mount -t tmpfs -o size=4k none ../outside
			run -- head -c 10000 /dev/zero >>../outside/out`)
		assert.Equal(s.t, "status", result.Code, 125)
		assert.Contains(s.t, "error", result.Stderr, "output is lost", "no space left", "hint: ")
	})
}
