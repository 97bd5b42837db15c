package run

import (
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// fetchBesideSignals prints how many requests failed. In each of three processes,
// a child ends at about the time of each connect.
const fetchBesideSignals = `
import multiprocessing, signal, socket, subprocess, sys, threading, urllib.request

def serve(listener):
    while True:
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

def fetch(count):
    signal.signal(signal.SIGCHLD, lambda *_: None)
    failures = 0
    for _ in range(count):
        with subprocess.Popen(["/bin/true"]):
            try:
                urllib.request.urlopen("http://127.0.0.1:%d/" % listener.getsockname()[1]).read()
            except OSError:
                failures += 1
    return failures

listener = socket.create_server(("127.0.0.1", 0))
with multiprocessing.get_context("fork").Pool(3) as pool:
    threading.Thread(target=serve, args=[listener], daemon=True).start()
    print(sum(pool.map(fetch, [int(sys.argv[1]) // 3] * 3)))
`

// The share that fails depends on the scheduler and the load, so this is no test.
func BenchmarkConnectBesideSignals(b *testing.B) {
	s := newWorkspace(b)
	result := s.run("--", s.need("python3"), "-c", fetchBesideSignals, strconv.Itoa(b.N))
	failures, err := strconv.Atoi(strings.TrimSpace(result.Stdout))
	assert.Must(b, err)
	b.ReportMetric(float64(failures), "failures")
}
