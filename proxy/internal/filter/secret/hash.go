package secret

import (
	"iter"
	"math/bits"
	"math/rand/v2"
)

// An origin may repeat a client's guess a million times, so even a nanosecond that depends
// on how much of it is right would give a value away. Nothing here compares text with a
// value. Each window of the text is hashed with a key that no client knows, and costs the
// same two loads unless all of it matches.

// The key of the rolling hash. Go seeds these from the system's random source.
var (
	hashBase    = rand.Uint64() | 1
	byteWeights = newByteWeights()
)

// newByteWeights ignores letter case, which is lost in the names of headers and hosts.
func newByteWeights() (weights [256]uint64) {
	for i := range weights {
		weights[i] = rand.Uint64()
	}
	copy(weights['A':'Z'+1], weights['a':])
	return weights
}

// hashes yields the start and the hash of each window of text that has this length.
func hashes(text []byte, length int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		base := hashBase
		hash := uint64(0)
		leavingFactor := base
		for _, b := range text[:length-1] {
			hash = hash*base + byteWeights[b]
			leavingFactor *= base
		}
		leaving := uint64(0)
		for start, last := range text[length-1:] {
			hash = hash*base + (byteWeights[last] - leaving)
			if !yield(start, hash) {
				return
			}
			leaving = byteWeights[text[start]] * leavingFactor
		}
	}
}

// A hashSet is a cuckoo table: a hash can be in only two slots, so a lookup never probes
// further for one that is absent. Its length is a power of two, and 0 marks a free slot.
type hashSet []uint64

func newHashSet(all []uint64) hashSet {
	set := make(hashSet, 2<<bits.Len(uint(len(all))))
	for _, hash := range all {
		if !set.add(hash) {
			// This is rare, and a table for twice as many has other slots.
			return newHashSet(append(all, all...))
		}
	}
	return set
}

// slots avoids the low bits of the hash, which are the least mixed.
func (s hashSet) slots(hash uint64) (first, second uint64) {
	mask := uint64(len(s) - 1)
	return hash >> 40 & mask, hash >> 16 & mask
}

func (s hashSet) has(hash uint64) bool {
	first, second := s.slots(hash)
	return s[first] == hash || s[second] == hash
}

// add moves hashes to their other slots until one is free. It fails if they go in circles.
func (s hashSet) add(hash uint64) bool {
	if s.has(hash) {
		return true
	}
	const maxMoves = 100
	slot, _ := s.slots(hash)
	for range maxMoves {
		hash, s[slot] = s[slot], hash
		if hash == 0 {
			return true
		}
		first, second := s.slots(hash)
		slot = first + second - slot
	}
	return false
}
