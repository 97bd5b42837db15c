package backlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxIdeasMiB  = 64
	maxProposals = 10_000
	maxLineKiB   = 256

	// In characters.
	minTitle, maxTitle = 10, 500
	minBrief, maxBrief = 20, 10_000
	maxURL             = 8_000
	maxSourceTitle     = 200
)

// A Proposal is one line of the ideas file, and what became of it.
type Proposal struct {
	Line                           int
	Title, Brief, URL, SourceTitle string

	Refusal *policy.Refusal // why it is rejected, if it is
	Record  audit.Record    // set by gate.judge
	FoundOn string          // the url of the source that led to it; set by a gate with Seen
	offSite bool            // gate.OffSite gave the last verdict on it.

	// Set by triage.
	Outcome     Outcome
	ID          string // if it is added
	DuplicateOf string
}

// readIdeas returns a proposal for each line that is not blank, also for the
// bad ones. A missing file has none.
func readIdeas(path string) ([]*Proposal, error) {
	f, err := safepath.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()

	var proposals []*Proposal
	limited := &io.LimitedReader{R: f, N: maxIdeasMiB<<20 + 1}
	err = file.Lines(limited, maxLineKiB<<10, func(l file.Line) error {
		if len(proposals) == maxProposals {
			return fmt.Errorf("line %d is past the limit of %d proposals", l.Number, maxProposals)
		}
		p := &Proposal{Line: l.Number}
		if err := p.parse(l); err != nil {
			p.Refusal = &policy.Refusal{Reason: policy.InvalidProposal, Detail: err.Error()}
		}
		proposals = append(proposals, p)
		return nil
	})
	if err == nil && limited.N == 0 {
		err = fmt.Errorf("the file is larger than the limit of %d MiB", maxIdeasMiB)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return proposals, nil
}

func (p *Proposal) parse(l file.Line) error {
	switch {
	case l.TooLong:
		return fmt.Errorf("the line is longer than %d KiB", maxLineKiB)
	case !utf8.Valid(l.Text):
		return errors.New("the line is not UTF-8")
	case !bytes.HasPrefix(l.Text, []byte("{")):
		return errors.New("the line is not a JSON object")
	}
	var o object
	if err := json.Unmarshal(l.Text, &o); err != nil {
		return fmt.Errorf("the line is not valid JSON: %w", err)
	}
	var errs [4]error
	p.Title, errs[0] = o.text("title")
	p.Brief, errs[1] = o.text("brief")
	p.URL, errs[2] = o.text("source_url") // not trimmed: white space makes it invalid
	p.SourceTitle, errs[3] = o.text("source_title")

	p.Title = trim(p.Title)
	p.Brief = trim(p.Brief)
	p.SourceTitle = cut(trim(p.SourceTitle), maxSourceTitle)
	return cmp.Or(cmp.Or(errs[:]...),
		checkLength("title", p.Title, minTitle, maxTitle),
		checkLength("brief", p.Brief, minBrief, maxBrief),
		checkLength("source_url", p.URL, 1, maxURL))
}

type object map[string]json.RawMessage

// text returns a field, or "" if it is missing or null. A key in another letter
// case counts if the exact one is missing.
func (o object) text(key string) (string, error) {
	raw, exact := o[key]
	if !exact {
		keys := slices.Sorted(maps.Keys(o))
		i := slices.IndexFunc(keys, func(k string) bool { return strings.EqualFold(k, key) })
		if i < 0 {
			return "", nil
		}
		raw = o[keys[i]]
	}
	// encoding/json would replace half a surrogate pair without a word. It has checked all else.
	var s string
	err := jsonv2.Unmarshal(raw, &s)
	switch {
	case err == nil:
		return s, nil
	case raw[0] == '"':
		return "", fmt.Errorf("%s has half of a surrogate pair", key)
	}
	return "", fmt.Errorf("%s is not a string", key)
}

func checkLength(key, s string, least, most int) error {
	switch n := utf8.RuneCountInString(s); {
	case strings.TrimSpace(s) == "":
		return fmt.Errorf("%s is missing or empty", key)
	case n < least:
		return fmt.Errorf("%s is shorter than %d characters", key, least)
	case n > most:
		return fmt.Errorf("%s is longer than %d characters", key, most)
	}
	return nil
}

// trim removes what Ruby's strip does.
func trim(s string) string { return strings.Trim(s, "\x00\t\n\v\f\r ") }

// cut keeps the first characters of s.
func cut(s string, characters int) string { return fmt.Sprintf("%.*s", characters, s) }
