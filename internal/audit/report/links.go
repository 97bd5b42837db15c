package report

import (
	"fmt"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// linkHint says what to do, since WebFetch hides the body of a refusal.
const linkHint = "An entry with `links` passes only start URLs and the links on pages that " +
	"were read. Tell the agent to fetch links exactly as shown, list the URL under `start`, " +
	"or raise `links`. If the URL is invented, the command may have been hijacked."

// unfinishedPageHint names the bounds, since a client whose reply breaks off is not told them.
const unfinishedPageHint = "A page did not arrive whole, and `audit --id` says why. A reply under " +
	"`links` ends at 64 MiB or 30 s. Give a host of larger or slower ones an entry without `links`."

const maxPageURLBytes = 512

// admittedByLinks reports whether rec is a request that passed because its URL was known.
func admittedByLinks(rec *audit.Record) bool {
	passed := rec.Decision == policy.Allowed && rec.WouldDeny == ""
	return passed && rec.Event == audit.Request && rec.Distance != nil
}

// pageURL returns a request's URL, of which the log has all but the query.
func pageURL(rec *audit.Record) string {
	url := "https://" + rec.Host
	if rec.Port != httpsPort && rec.Port != 0 {
		url += fmt.Sprintf(":%d", rec.Port)
	}
	return clip(url+rec.Path, maxPageURLBytes)
}
