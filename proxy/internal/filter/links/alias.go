package links

import (
	"slices"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/links/extract"
)

// This file finds the known URL that a client meant by an unknown one. The client is only
// redirected there, so none of this reaches an origin.

const (
	maxAliases = 2 * extract.MaxLinks
	maxAskedAs = 64
)

// An alias is where a link leads for a model that is wrong about the page's address.
type alias struct{ mistaken, meant weburl.Key }

// aliasesOf resolves a page's links against each address that a model may take for their
// base. Tools such as WebFetch hide redirects, and drop the base element.
func aliasesOf(found extract.Found, addresses ...weburl.URL) []alias {
	var bases []weburl.URL
	for _, address := range append(addresses, found.Base) {
		if address != "" && !slices.Contains(bases, address) {
			bases = append(bases, address)
		}
	}
	var aliases []alias
	for _, base := range bases {
		for _, l := range found.Links {
			for _, reference := range l.References {
				if len(aliases) == maxAliases {
					return aliases
				}
				// A model writes a query in UTF-8, and a browser in the page's character set.
				if base == found.Base && safetext.IsASCII(reference) {
					continue
				}
				if mistaken, ok := base.Resolve(reference); ok && mistaken != l.URL {
					aliases = append(aliases, alias{mistaken.Key(), l.Key})
				}
			}
		}
	}
	return aliases
}

func (m *memory) learnAliases(aliases []alias) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The first of a page's aliases for one URL is the one that stays.
	for _, a := range slices.Backward(aliases) {
		m.aliases.put(a.mistaken, a.meant)
	}
}

// meantBy returns the known URL that an unknown one stands for, or "".
func (m *memory) meantBy(asked weburl.URL) weburl.URL {
	m.mu.Lock()
	defer m.mu.Unlock()
	var meant weburl.URL
	if key, isAlias := m.aliases.get(asked.Key()); isAlias {
		meant, _ = m.findLocked(key)
	}
	if meant == "" {
		meant = m.samePage(asked)
	}
	if meant != "" {
		m.askedAs.put(meant.Key(), asked)
	}
	return meant
}

// lastAskedAs returns the URL from which the proxy last redirected a client to url, or "".
func (m *memory) lastAskedAs(url weburl.URL) weburl.URL {
	if url == "" {
		return ""
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	asked, _ := m.askedAs.get(url.Key())
	return asked
}
