package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A tally adds up weights for at most limit keys. When it is full it folds
// half of them away, so the weights of the rest become lower bounds.
type tally[K comparable, V any] struct {
	limit  int
	fold   func(*item[K, V]) // sees each item that is dropped; may be nil
	folded bool

	items []*item[K, V]
	index map[K]*item[K, V]
	floor int64 // no dropped key can have had more weight
	next  int   // the order of the next new item
}

const foldedNote = "There were too many groups to track, so the smallest were folded into (others). " +
	"Totals are exact, but a group's count may be low."

type item[K comparable, V any] struct {
	key    K
	value  V
	weight int64
	credit int64 // what the key may have had before it last came in
	order  int
}

func (t *tally[K, V]) add(key K, weight int64) *V {
	it := t.index[key]
	if it == nil {
		if t.index == nil {
			t.index = map[K]*item[K, V]{}
		}
		if len(t.items) == t.limit {
			t.shrink()
		}
		it = &item[K, V]{key: key, credit: t.floor, order: t.next}
		t.items = append(t.items, it)
		t.index[key] = it
		t.next++
	}
	it.weight = sum(it.weight, weight)
	return &it.value
}

// shrink keeps the heaviest quarter, and another quarter by weight plus
// credit. As in Space-Saving, credit lets a late key overtake early ones.
func (t *tally[K, V]) shrink() {
	slices.SortFunc(t.sorted()[t.limit/4:], func(a, b *item[K, V]) int {
		return cmp.Or(cmp.Compare(sum(b.weight, b.credit), sum(a.weight, a.credit)), a.order-b.order)
	})
	// Filling the index again is faster than deleting half of its keys.
	clear(t.index)
	for _, it := range t.items[:t.limit/2] {
		t.index[it.key] = it
	}
	for _, it := range t.items[t.limit/2:] {
		t.floor = max(t.floor, sum(it.weight, it.credit))
		if t.fold != nil {
			t.fold(it)
		}
	}
	t.items = slices.Delete(t.items, t.limit/2, t.limit)
	t.folded = true
}

// sorted returns the items, heaviest first.
func (t *tally[K, V]) sorted() []*item[K, V] {
	slices.SortFunc(t.items, func(a, b *item[K, V]) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), a.order-b.order)
	})
	return t.items
}

// sum adds a number from a log, which may be negative or huge, to a total.
func sum(total, n int64) int64 { return total + min(max(n, 0), math.MaxInt64-total) }

const (
	maxHostBytes   = 256
	maxWordBytes   = 64 // a role, a reason or an id
	maxDetailBytes = 512
)

// clip bounds text that is kept. The result never shares memory with a longer s.
func clip[S ~string](s S, n int) S {
	if len(s) <= n {
		return s
	}
	return S(safetext.Cut(string(s), n) + "…")
}

// firstOf returns at most the first n items.
func firstOf[T any](items []T, n int) []T { return items[:min(n, len(items))] }

// A sighting is when a group of records was seen, and its latest record.
type sighting struct {
	span
	ID         string   `json:"id"`
	Detail     string   `json:"detail,omitempty"` // only for credentialReasons and requestReasons
	Operations []string `json:"operations,omitempty"`
}

func (s *sighting) see(rec *audit.Record) {
	s.extend(rec.Time)
	if s.ID != "" && !s.Last.Equal(rec.Time) {
		return
	}
	s.ID = clip(rec.ID, maxWordBytes)
	if isAboutCredentials(rec.Reason) {
		s.Detail = clip(rec.Detail, maxDetailBytes)
	}
}

// isOf reports whether rec is the latest record.
func (s *sighting) isOf(rec *audit.Record) bool { return s.ID == clip(rec.ID, maxWordBytes) }

// A span is when something was first and last seen, in any order of input.
type span struct {
	First stamp `json:"first,omitzero"`
	Last  stamp `json:"last,omitzero"`
}

func (s *span) extend(t time.Time) {
	if t.IsZero() {
		return
	}
	if s.First.IsZero() || t.Before(s.First.Time) {
		s.First.Time = t.UTC()
	}
	if s.Last.IsZero() || t.After(s.Last.Time) {
		s.Last.Time = t.UTC()
	}
}

// A stamp is a time in UTC that encodes whatever its year.
type stamp struct{ time.Time }

func (s stamp) MarshalJSON() ([]byte, error) {
	return []byte(s.UTC().Format(`"2006-01-02T15:04:05.000Z"`)), nil
}

func (s stamp) String() string {
	if s.IsZero() {
		return "-"
	}
	return s.UTC().Format(time.DateTime)
}
