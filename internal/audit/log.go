package audit

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxHeldBytes = 8 << 20
	stalledAfter = 2 * time.Second
	retryEvery   = 500 * time.Millisecond
)

// A Log writes each record in one Write, with no buffer that a crash could
// lose. A writer that blocks holds up its callers; that is how it fails closed.
type Log struct {
	w       io.Writer
	options LogOptions

	failing      atomic.Bool
	writingSince atomic.Int64 // since epoch; 0 between writes

	mu        sync.Mutex
	held      [][]byte // lines that could not be written yet
	heldBytes int
	dropped   int
	err       error // of the last write
	torn      bool  // the last write ended inside a line
	retry     *time.Timer
}

// LogOptions may all be zero. The functions are called with the log's lock held.
type LogOptions struct {
	Labels    Labels        // These are put on every record.
	OnRecord  func(*Record) // It sees each record that is written, or held to be written later.
	OnFailure func(error)   // It is told of each write that fails.
}

// NewLog returns a log on w.
func NewLog(w io.Writer, options LogOptions) *Log { return &Log{w: w, options: options} }

// Commit stamps and writes r. If that fails, r is not in the log, and what it
// describes must not happen.
func (l *Log) Commit(r *Record) error { return l.write(r, false) }

// Note stamps and writes r, which has already happened. If that fails, r is
// held in memory and written when the log works again.
func (l *Log) Note(r *Record) { _ = l.write(r, true) }

// Err waits for a write that is under way, and returns the last one's error.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Healthy reports, without waiting, that writes neither fail nor hang.
func (l *Log) Healthy() bool {
	since := time.Duration(l.writingSince.Load())
	return !l.failing.Load() && (since == 0 || time.Since(epoch)-since < stalledAfter)
}

var epoch = time.Now() // for the monotonic clock

func (l *Log) write(r *Record, hold bool) error {
	r.Time = time.Now()
	r.Labels = l.options.Labels
	buf := r.encode()
	defer buf.Free()

	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.writeHeld()
	if err == nil {
		err = l.writeLine(buf.Bytes())
	}
	if err != nil && hold {
		l.hold(buf.Bytes())
	}
	if l.options.OnRecord != nil && (err == nil || hold) {
		l.options.OnRecord(r)
	}
	return err
}

func (l *Log) hold(line []byte) {
	if l.heldBytes+len(line) > maxHeldBytes {
		l.dropped++
		return
	}
	l.held = append(l.held, bytes.Clone(line))
	l.heldBytes += len(line)
	if l.retry == nil {
		l.retry = time.AfterFunc(retryEvery, l.tryAgain)
	}
}

func (l *Log) tryAgain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writeHeld() == nil {
		l.retry = nil
	} else if l.retry != nil {
		l.retry.Reset(retryEvery)
	}
}

func (l *Log) writeHeld() error {
	for len(l.held) > 0 {
		if err := l.writeLine(l.held[0]); err != nil {
			return err
		}
		l.heldBytes -= len(l.held[0])
		l.held[0] = nil // This frees the line.
		l.held = l.held[1:]
	}
	return nil
}

func (l *Log) writeLine(line []byte) error {
	if l.torn {
		line = append([]byte{'\n'}, line...)
	}
	l.writingSince.Store(max(int64(time.Since(epoch)), 1))
	n, err := l.w.Write(line)
	l.writingSince.Store(0)
	if n > 0 {
		l.torn = line[n-1] != '\n'
	}
	// A record that lacks only its newline can be read, so it counts as written.
	if n == len(line)-1 {
		err = nil
	}
	l.failing.Store(err != nil)
	l.err = err
	if err != nil && l.options.OnFailure != nil {
		l.options.OnFailure(err)
	}
	return err
}

// Close makes a last attempt at the held records, and reports any that are lost.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retry != nil {
		l.retry.Stop()
		l.retry = nil
	}
	if err := l.writeHeld(); err != nil || l.dropped > 0 {
		return fmt.Errorf("audit records that could not be written: %d", len(l.held)+l.dropped)
	}
	return nil
}
