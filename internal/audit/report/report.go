// Package report answers the audit command's questions about logs, in memory that does not
// grow with them.
//
// Start at [Run], which reads the logs and gives each matching record to one view. Each view
// has a view_*.go file. The usual one is the [Summary], whose sections are listed in
// view_summary.go and each have a section_*.go file. The [Brief] is the summary that run prints.
package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// Stdin is the name that stands for standard input.
const Stdin = "-"

// Options say which records to take, and what to print of them.
type Options struct {
	Format Format // By default it is Table, or JSON with Records.
	Colour bool   // It applies only to a Table.
	Filter Filter
	FailOn Reasons
	Say    safetext.Printer // It prints warnings.

	// At most one of these is set. With none, Run explains the filter's ID if it has
	// one, and otherwise prints the summary.
	Records bool
	Suggest bool
	Replay  *policy.Policy
}

// A view answers one question about the records that it is given.
type view interface {
	add(entry)
	print(*printer, *audit.Reader) error
}

// An entry is a record on its way to a view. It is valid only during a call.
type entry struct {
	audit.Entry
	// answered is set if a later record counts in this one's place: the login that a challenge
	// asked for, or the connection that followed a lookup.
	answered bool
}

// A run is the state of one call of [Run].
type run struct {
	Options
	stdin      io.Reader
	stdout     *bufio.Writer // It keeps a write error until it is flushed.
	printer    *printer
	reader     audit.Reader
	challenges challenges
	view       view // It is nil with Records.

	matched int
	failing int64 // the records that match FailOn
	faults  []error
}

// Run reads the named files and folders, and prints a report. Any of the faults fails the
// command, though there may be a report: a log that cannot be read is one, and the others are
// still reported on. An error means that there is no report.
func Run(o Options, names []string, stdin io.Reader, stdout io.Writer) (faults []error, err error) {
	r := &run{Options: o, stdin: stdin, stdout: bufio.NewWriterSize(stdout, 64<<10)}
	r.printer = &printer{w: r.stdout, format: cmp.Or(o.Format, Table), colour: o.Colour}
	if o.Records {
		r.printer.format = cmp.Or(o.Format, JSON)
	}
	r.challenges.byClient = map[string]*entry{}
	if r.view, err = o.view(); err != nil {
		return nil, err
	}

	for _, name := range r.findLogs(names) {
		if err := r.readLog(name); err != nil {
			r.faults = append(r.faults, err)
		}
		if err := r.stdout.Flush(); err != nil {
			return nil, err
		}
	}
	for _, unanswered := range r.challenges.queue {
		r.release(unanswered)
	}

	if r.view != nil && r.reader.Records > 0 && !r.idIsMissing() {
		if err := errors.Join(r.view.print(r.printer, &r.reader), r.stdout.Flush()); err != nil {
			return nil, err
		}
	}
	// The summary and the replay say this themselves.
	if read := &r.reader; read.Unreadable > 0 && (read.Records == 0 || o.Records || o.Suggest || o.Filter.ID != "") {
		o.Say("warning: unreadable lines: %d, the first at %s", read.Unreadable, read.FirstUnreadable)
	}
	return r.allFaults(), nil
}

func (o *Options) view() (view, error) {
	switch {
	case o.Records:
		return nil, nil
	case o.Suggest:
		return newSuggestion()
	case o.Replay != nil:
		return newReplay(o.Replay), nil
	case o.Filter.ID != "":
		return newExplanation(o.Filter.ID), nil
	}
	return NewSummary(), nil
}

// take is given each record as it is read, whether or not it matches the filter.
func (r *run) take(e audit.Entry) {
	if x, ok := r.view.(*explanation); ok {
		x.trails.observe(e.Record)
	}
	if r.Records && r.Filter.match(e.Record) {
		printRecord(r.printer, e) // It cannot wait for a challenge's answer.
	}
	r.countOrHold(e)
}

// count filters only now, since the filter may drop the record that answers a challenge.
func (r *run) count(e entry) {
	if !r.Filter.match(e.Record) {
		return
	}
	r.matched++
	if r.view != nil {
		r.view.add(e)
	}
	if !e.answered && r.FailOn.match(e.Record) {
		r.failing += weight(e.Record)
	}
}

func (r *run) idIsMissing() bool { return r.Filter.ID != "" && r.matched == 0 }

func (r *run) allFaults() []error {
	read := &r.reader
	faults := r.faults
	if read.Newer > 0 {
		err := fmt.Errorf("records in a newer format, which were not read: %d", read.Newer)
		faults = append(faults, hint.Add(err, "upgrade fetchgate"))
	}
	if read.Records == 0 && len(faults) == 0 {
		faults = append(faults, errors.New("the input holds no audit record"))
	}
	if read.Records > 0 && r.idIsMissing() {
		faults = append(faults, fmt.Errorf("no matching record has the id %q", r.Filter.ID))
	}
	if r.failing > 0 {
		faults = append(faults, fmt.Errorf("records that match --fail-on: %d", r.failing))
	}
	if replay, ok := r.view.(*replay); ok && replay.flips() > 0 {
		faults = append(faults, fmt.Errorf("decisions that would flip: %d", replay.flips()))
	}
	return faults
}

// findLogs replaces each folder among names with its logs.
func (r *run) findLogs(names []string) (logs []string) {
	for _, name := range names {
		if name == Stdin || !file.IsFolder(name) {
			logs = append(logs, name)
			continue
		}
		found, err := logsIn(name)
		if err != nil {
			r.faults = append(r.faults, err)
		}
		logs = append(logs, found...)
	}
	return logs
}

func logsIn(folder string) (logs []string, err error) {
	files, err := safepath.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, found := range files {
		path := filepath.Join(folder, found.Name())
		if strings.EqualFold(filepath.Ext(path), ".jsonl") && !file.IsFolder(path) {
			logs = append(logs, path)
		}
	}
	if len(logs) == 0 {
		return nil, hint.Add(fmt.Errorf("%s: the folder has no *.jsonl file", folder), "name each log")
	}
	return logs, nil
}

func (r *run) readLog(name string) error {
	in := r.stdin
	if name == Stdin {
		name = "stdin"
	} else {
		log, err := safepath.Open(name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, file.WithoutPath(err))
		}
		defer log.Close()
		in = log
	}
	if err := r.reader.Read(name, flushFirst{in, r.stdout}, r.take); err != nil {
		return fmt.Errorf("%s: %w", name, file.WithoutPath(err))
	}
	return nil
}

// flushFirst shows what has been printed before it waits for more input.
type flushFirst struct {
	r io.Reader
	w *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.w.Flush(); err != nil {
		return 0, err
	}
	return f.r.Read(p)
}
