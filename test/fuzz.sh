#!/usr/bin/env bash
# Runs each fuzzer in turn. Go saves a failing input under testdata/fuzz: commit it with the fix.
# Usage: fuzz.sh [TIME-FOR-EACH [GO-TEST-FLAG ...]]
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
for fuzzer in $(grep -roP --include='*_test.go' '^func \KFuzz\w+' .); do
  echo "== ${fuzzer#*:}"
  go test -run '^$' -fuzz "^${fuzzer#*:}\$" -fuzztime "${1:-3m}" -fuzzminimizetime 2s "${@:2}" "$(dirname "${fuzzer%:*}")" | tail -n 15 || status=1
done
exit $status
