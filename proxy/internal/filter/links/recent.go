package links

// A recent is a map that keeps at least its newest size entries, and at most twice as many.
// It is not safe for concurrent use.
type recent[K comparable, V any] struct {
	size         int
	newer, older map[K]V
}

func (r *recent[K, V]) get(key K) (V, bool) {
	value, found := r.newer[key]
	if !found {
		value, found = r.older[key]
	}
	return value, found
}

func (r *recent[K, V]) put(key K, value V) {
	if r.newer == nil || len(r.newer) == r.size {
		r.older = r.newer
		r.newer = map[K]V{}
	}
	r.newer[key] = value
}

func (r *recent[K, V]) remove(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}
