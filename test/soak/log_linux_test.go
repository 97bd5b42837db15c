package soak

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/rig"
)

func (o *ordeal) wantAuditFailure(t *testing.T) {
	t.Helper()
	o.awaitReadiness(t, 503)
	o.probe(t, "audit_failure")
	o.load.await(t, 50, "audit_failure")
}

func TestLogDiskFills(t *testing.T) {
	o := newTestbed(t).serve(t, nil).startOrdeal(t, 1)
	o.endure(t, func() func() {
		heal := o.Limit(t, unix.RLIMIT_FSIZE, len(rig.ReadFile(t, o.log))+20_000)
		o.wantAuditFailure(t)
		return heal
	})
	o.wantBalance(t, size(1, 3))
}

// A shipper copies the log from a named pipe to a file.
type shipper struct {
	path, to string
	pipe     *os.File
	done     chan struct{}
}

func (s *testbed) serveToShipper(t *testing.T) *shipper {
	t.Helper()
	r := &shipper{path: filepath.Join(t.TempDir(), "pipe"), to: s.log}
	assert.Must(t, unix.Mkfifo(r.path, 0o600))
	r.open(t)
	stdout, err := os.OpenFile(r.path, os.O_WRONLY, 0)
	assert.Must(t, err)
	defer stdout.Close()
	r.resume(t)
	s.serve(t, stdout)
	return r
}

func (r *shipper) open(t *testing.T) {
	pipe, err := os.OpenFile(r.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	assert.Must(t, err)
	t.Cleanup(func() { pipe.Close() })
	r.pipe = pipe
}

func (r *shipper) resume(t *testing.T) {
	file, err := os.OpenFile(r.to, os.O_WRONLY|os.O_APPEND, 0)
	assert.Must(t, err)
	assert.Must(t, r.pipe.SetReadDeadline(time.Now().Add(5*time.Minute)))
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		defer file.Close()
		_, _ = io.Copy(struct{ io.Writer }{file}, r.pipe) // the ledger shows any loss
	}()
}

func (r *shipper) pause(t *testing.T) {
	assert.Must(t, r.pipe.SetReadDeadline(time.Now()))
	<-r.done
}

func TestLogReaderGoesAway(t *testing.T) {
	s := newTestbed(t)
	r := s.serveToShipper(t)
	o := s.startOrdeal(t, 1)
	o.endure(t, func() func() {
		r.pause(t)
		r.pipe.Close()
		o.wantAuditFailure(t)
		return func() { r.open(t); r.resume(t) }
	})
	<-r.done
	o.wantBalance(t, 0)
}

func TestLogReaderBlocks(t *testing.T) {
	s := newTestbed(t)
	r := s.serveToShipper(t)
	o := s.startOrdeal(t, 1)
	o.endure(t, func() func() {
		r.pause(t)
		o.awaitReadiness(t, 503)
		host, result, open := o.name('n'), make(chan outcome, 1), o.atRest(t).descriptors
		go func() { result <- o.ping(host) }()
		rig.Eventually(t, "the client to be accepted", func() bool { return o.usage(t).descriptors != open })
		return func() {
			if _, heard := o.dns.heard.Load(host); heard || len(result) > 0 {
				t.Error("a tunnel did not wait for the log")
			}
			r.resume(t)
			want(t, "the tunnel that waited", served, <-result)
		}
	})
	<-r.done
	o.wantBalance(t, 0)
}

func TestKillLosesNoAllow(t *testing.T) {
	s, kills := newTestbed(t), size(3, 20)
	for range kills {
		l := s.serve(t, nil).startLoad(t, 32, 0)
		l.await(t, size(50, 1000), served)
		l.stopped.Store(true) // those under way meet the kill, and none dials a port that is given up
		s.Signal(t, syscall.SIGKILL)
		s.Wait(t)
		l.stop()
	}
	// A kill seldom tears a line, so this one is torn by hand.
	assert.Must(t, os.WriteFile(s.log, []byte(rig.ReadFile(t, s.log)+`{"v":1,"ts":"20`), 0o600))
	last := s.name('n')
	want(t, "after the restart", served, s.serve(t, nil).ping(last))
	s.Stop(t)

	l := s.readLedger(t)
	var report struct{ Allowed, Unreadable int }
	assert.Must(t, json.Unmarshal([]byte(rig.Fetchgate(t, "audit", "--format", "json", s.log).Stdout), &report))
	if l.allows[last] != 1 || l.broken > kills || report.Allowed != len(l.allows) || report.Unreadable != l.broken {
		t.Errorf("the log has %d allows and %d broken lines, and audit finds %+v", len(l.allows), l.broken, report)
	}
}
