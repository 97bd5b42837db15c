package secret

import "slices"

// followFiles reads those of a host's secrets again whose files have changed.
func (f *Filter) followFiles(s *set, h *host) {
	s.mu.RLock()
	changed := slices.ContainsFunc(h.sources, func(src *source) bool {
		return src.File != "" && src.looks.Allow() && src.fileHasChanged()
	})
	s.mu.RUnlock()
	if !changed {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, src := range h.sources {
		if !src.fileHasChanged() {
			continue
		}
		// Standard error may be blocked, so messages must not hold up requests.
		if err := src.read(); err != nil {
			go f.messages.Printf("error: %v", err)
		} else if src.value == "" {
			go f.messages.Printf("warning: %s has a file that is now missing or empty", Describe(src.Secret))
		}
	}
	s.rebuildScrubbers()
}
