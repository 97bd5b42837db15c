package secret

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

// oldPerCurrent is how many earlier values are still scrubbed for each one in use.
const oldPerCurrent = 4

// knownValues are the values that one host could repeat: those in use, and the latest
// earlier ones. They outlast a reload, as replies and the host's memory do.
type knownValues struct {
	scrubber atomic.Pointer[scrubber]

	mu           sync.Mutex
	fingerprints []*fingerprint // the oldest first
	maxOld       int
}

// learn takes the values that are now in use. It must return before any of them is sent.
func (k *knownValues) learn(values []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.maxOld = max(k.maxOld, oldPerCurrent*len(values))
	inUse := map[string]*fingerprint{}
	for _, value := range values {
		inUse[value] = nil
	}
	var known []*fingerprint
	for _, f := range k.fingerprints {
		if _, used := inUse[f.value]; used {
			inUse[f.value] = f
		} else {
			known = append(known, f)
		}
	}
	known = slices.Delete(known, 0, max(len(known)-k.maxOld, 0))
	anyNew := k.scrubber.Load() == nil
	for value, f := range inUse {
		if f == nil {
			f = newFingerprint(value)
			anyNew = true
		}
		known = append(known, f)
	}
	k.fingerprints = known
	if anyNew {
		k.scrubber.Store(newScrubber(known))
	}
}

// A replyScrubber serves one reply, which may go on while secrets change. It scrubs
// what was known at the request, and what is known when each part arrives.
type replyScrubber struct {
	known       *knownValues
	first       *scrubber
	contentType string // of the final head
}

// reply returns the hooks that scrub the answer to a request that is about to be sent.
func (k *knownValues) reply() forward.Reply {
	r := &replyScrubber{known: k, first: k.scrubber.Load()}
	return forward.Reply{Header: r.scrubHeader, Body: r.scrubBody}
}

func (r *replyScrubber) scrubbers() []*scrubber {
	return slices.Compact([]*scrubber{r.first, r.known.scrubber.Load()})
}

func (r *replyScrubber) scrubHeader(status int, header http.Header) {
	for _, s := range r.scrubbers() {
		s.scrubHeader(header)
	}
	// A client that is offered ranges would try to resume a download, and get all of it.
	delete(header, "Accept-Ranges")
	// Only a head without a body can still name an encoding. Its length would show how
	// well a guess compresses beside the value.
	if header.Get("Content-Encoding") != "" {
		delete(header, "Content-Length")
	}
	if status >= http.StatusOK {
		r.contentType = header.Get("Content-Type")
	}
}

func (r *replyScrubber) scrubBody(body io.Reader) io.Reader {
	return &scrubbedBody{scrubbers: r.scrubbers, source: body, framing: framingOf(r.contentType)}
}

// askForPlainReply removes what would let an echo past the scrubber.
func askForPlainReply(header http.Header) {
	// A range would cut a value into pieces.
	delete(header, "Range")
	delete(header, "Request-Range")
	// A right guess compresses well beside the value, and so would arrive sooner.
	header.Set("Accept-Encoding", "identity")
	// These compress each message inside the body, where the proxy does not decode it.
	delete(header, "Grpc-Accept-Encoding")
	delete(header, "Connect-Accept-Encoding")
}
