package secret

import (
	"math"
	"net/http"
	"slices"
)

// maxGrowth is how many times longer than a value its echo can be, and still be found
// when it arrives in pieces. Base64 with every digit escaped twice is about ten times longer.
const maxGrowth = 16

// A scrubber overwrites each echo of some values with as many stars. An echo is a whole
// or nearly whole value: plain, in base64 or in hex, with or without escapes.
//
// It does not change, and is safe for concurrent use. The work that it does depends on
// the text and on the values' lengths, and on nothing else until it finds an echo.
type scrubber struct {
	searches []search
	shortest int // No echo is shorter.
	longest  int // No echo is taken to be longer.
}

// A search finds the windows that are written in one alphabet.
type search struct {
	alphabet *alphabet
	passes   []pass // the shortest first
}

// A pass finds the windows of one length, however many values they come from.
type pass struct {
	length int
	known  hashSet
}

func newScrubber(values []*fingerprint) *scrubber {
	s := &scrubber{shortest: math.MaxInt32}
	windows := map[shape][]uint64{}
	for _, f := range values {
		s.longest = max(s.longest, maxGrowth*len(f.value))
		for shape, hashes := range f.windows {
			windows[shape] = append(windows[shape], hashes...)
			s.shortest = min(s.shortest, shape.length)
		}
	}
	passes := map[*alphabet][]pass{}
	for shape, hashes := range windows {
		passes[shape.alphabet] = append(passes[shape.alphabet], pass{shape.length, newHashSet(hashes)})
	}
	for alphabet, list := range passes {
		slices.SortFunc(list, func(a, b pass) int { return a.length - b.length })
		s.searches = append(s.searches, search{alphabet, list})
	}
	return s
}

// A span is a range of offsets in a text.
type span struct{ start, end int }

// find appends the echoes in text to found. They may overlap.
func (s *scrubber) find(text []byte, found []span) []span {
	line, more := printable.nextRun(text, 0, s.shortest)
	for more {
		for _, echo := range s.findInLine(text[line.start:line.end], layers) {
			found = append(found, span{line.start + echo.start, line.start + echo.end})
		}
		line, more = printable.nextRun(text, line.end, s.shortest)
	}
	return found
}

// findInLine returns the echoes in line as it is, and under each of the layers.
func (s *scrubber) findInLine(line []byte, layers []escaping) []span {
	var found []span
	for _, search := range s.searches {
		found = search.find(line, found)
	}
	for i, layer := range layers {
		plain := layer.unescape(line)
		if plain.text == nil {
			continue
		}
		for _, echo := range s.findInLine(plain.text, layers[i+1:]) {
			found = append(found, span{plain.source(echo.start).start, plain.source(echo.end - 1).end})
		}
		break
	}
	return found
}

func (s search) find(line []byte, found []span) []span {
	if s.alphabet == printable {
		return s.findInRun(line, span{0, len(line)}, found)
	}
	shortest := s.passes[0].length
	run, more := s.alphabet.nextRun(line, 0, shortest)
	for more {
		found = s.findInRun(line, run, found)
		run, more = s.alphabet.nextRun(line, run.end, shortest)
	}
	return found
}

func (s search) findInRun(line []byte, run span, found []span) []span {
	text := line[run.start:run.end]
	for _, p := range s.passes {
		if p.length > len(text) {
			break
		}
		for start, hash := range hashes(text, p.length) {
			if p.known.has(hash) {
				found = append(found, span{run.start + start, run.start + start + p.length})
			}
		}
	}
	return found
}

func overwrite(text []byte) {
	for i := range text {
		text[i] = '*'
	}
}

// scrubText returns text without the values.
func (s *scrubber) scrubText(text string) string {
	if len(text) < s.shortest {
		return text
	}
	scrubbed := []byte(text)
	found := s.find(scrubbed, nil)
	if len(found) == 0 {
		return text
	}
	for _, echo := range found {
		overwrite(scrubbed[echo.start:echo.end])
	}
	return string(scrubbed)
}

// scrubHeader also removes a header whose name holds a value.
func (s *scrubber) scrubHeader(header http.Header) {
	// This header lists names, and a name with stars would not be that of any trailer.
	if names := header.Get("Trailer"); s.scrubText(names) != names {
		header.Del("Trailer")
	}
	for name, values := range header {
		if s.scrubText(name) != name {
			delete(header, name)
			continue
		}
		for i, value := range values {
			values[i] = s.scrubText(value)
		}
	}
}
