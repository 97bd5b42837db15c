package backlog

import (
	"fmt"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

// seenLinks knows which of the proposed URLs a source led to. It keeps no other link, so
// its size does not depend on the logs. Its maps are by the log's form of a URL's key.
type seenLinks struct {
	sources map[string]string // the url of each enabled source
	foundOn map[string]string // for each proposed URL, its source's url, or "" until one is found
}

// newSeenLinks starts with only the sources' own URLs as seen.
func newSeenLinks(sourceURLs []string, proposals []*Proposal) *seenLinks {
	s := &seenLinks{sources: map[string]string{}, foundOn: map[string]string{}}
	for _, text := range sourceURLs {
		if url, ok := weburl.Parse(text); ok {
			s.sources[url.Key().String()] = text
		}
	}
	for _, p := range proposals {
		if url, ok := weburl.Parse(p.URL); ok {
			key := url.Key().String()
			s.foundOn[key] = s.sources[key]
		}
	}
	return s
}

// readLog adds what an audit log shows. A fault that only makes the log prove less
// is a warning.
func (s *seenLinks) readLog(path string, say safetext.Printer) error {
	const advice = "give the --audit-log of the scout's run"
	file, err := safepath.Open(path)
	if err != nil {
		return hint.Add(err, advice)
	}
	defer file.Close()

	var reader audit.Reader
	var pages, fromSources int
	err = reader.Read(path, file, func(e audit.Entry) {
		if e.Event != audit.Links || e.WouldDeny != "" {
			return
		}
		pages++
		if source, enabled := s.sources[e.Start]; enabled {
			fromSources++
			s.note(e.Links, source)
		}
	})
	if err == nil && reader.Records == 0 && reader.Unreadable > 0 {
		err = hint.New("no line is an audit record that this release can read", advice)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	warn := func(err error) { say("warning: --seen: %w", err) }
	if reader.Unreadable > 0 {
		warn(fmt.Errorf("%s: this line is no readable record, so it proves nothing (%d in all)",
			reader.FirstUnreadable, reader.Unreadable))
	}
	switch {
	case reader.Records == 0:
		warn(fmt.Errorf("%s: the log is empty, so it shows no link", path))
	case pages == 0:
		warn(hint.Add(fmt.Errorf("%s: the log has no links event, so it shows no link", path),
			"the scout's policy needs an entry like {sources: FILE, links: 1}"))
	case fromSources == 0:
		warn(hint.Add(fmt.Errorf("%s: no page in the log was reached from an enabled source", path),
			"give --sources the file that the scout's policy names"))
	}
	return nil
}

// note credits source with the proposed URLs among links. The first source keeps a URL.
func (s *seenLinks) note(links []string, source string) {
	for _, key := range links {
		if earlier, proposed := s.foundOn[key]; proposed && earlier == "" {
			s.foundOn[key] = source
		}
	}
}

// trace sets p's FoundOn if a source led to its URL. That URL then loses the agent's
// spelling, which would otherwise reach the origin when the entry is fetched.
func (s *seenLinks) trace(p *Proposal) {
	url, ok := weburl.Parse(p.URL)
	if !ok {
		return
	}
	p.FoundOn = s.foundOn[url.Key().String()]
	if p.FoundOn != "" {
		p.URL = string(url.Canonical())
	}
}
