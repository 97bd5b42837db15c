package extract

import "bytes"

// A byteSet is built once, unlike the set of bytes.IndexAny.
type byteSet [256]bool

func setOf(members string) *byteSet {
	var set byteSet
	for _, c := range []byte(members) {
		set[c] = true
	}
	return &set
}

// blanksAnd returns the set of the space, the control characters below it, and others.
func blanksAnd(others string) *byteSet {
	set := setOf(others)
	for c := range ' ' + 1 {
		set[c] = true
	}
	return set
}

// find returns the place of the first member from i on, or the length of text.
func (s *byteSet) find(text []byte, i int) int {
	for i < len(text) && !s[text[i]] {
		i++
	}
	return i
}

// skip returns the place of the first other byte from i on, or the length of text.
func (s *byteSet) skip(text []byte, i int) int {
	for i < len(text) && s[text[i]] {
		i++
	}
	return i
}

// isNamed compares with a name in ASCII, ignoring case.
func isNamed(text []byte, name string) bool {
	return len(text) == len(name) && bytes.EqualFold(text, []byte(name))
}
