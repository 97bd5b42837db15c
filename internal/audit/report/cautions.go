package report

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/protocol"
)

// This file says when allowing what was refused would be unwise. No caution has text from a record.

const (
	cautionData     = "the name looks like data, which even a lookup would carry out"
	cautionShared   = "anyone can get a name there, and read what it is asked for"
	cautionAccount  = "if anyone can get an account there, the agent can send data to an attacker's"
	cautionOwnKey   = "the agent would write there as you, and could publish what it has read"
	cautionPush     = "without api: git, this admits a push to any branch, main too"
	cautionGraphQL  = "without api: graphql, this admits every mutation"
	cautionMCP      = "without api: mcp, this admits every tool"
	cautionTool     = "the agent could send that tool anything, and have it act as you"
	cautionProvider = "the provider might fetch or store things for the agent, out of the proxy's sight"
	cautionMain     = "the agent could change that branch or tag with no review"
	cautionMutation = "the agent could merge, approve or delete with no review"
	cautionAnything = "this admits any method, or a WebSocket, whose messages are not read"
	cautionInternal = "the address is not public, so this opens your own machine or network"
	cautionUnread   = "the agent could then send that host anything, unread"
	cautionUnlinked = "an entry without links lets the agent put data in that host's URLs"
	cautionInvented = "a URL that the agent made up can carry data"
	cautionLeak     = "that host would get the real key, which is just what a hijacked agent wants"
	cautionForeign  = "a key that is not yours sends your data to someone else's account"
	cautionDenied   = "someone denied it on purpose"
)

// longRun matches a part of a name that is long enough to be hex or base32.
var longRun = regexp.MustCompile(`[a-z0-9]{16,}`)

func hostCaution(host string) string {
	const maxUsualBytes = 80
	hasDigit := func(word string) bool { return strings.ContainsAny(word, "0123456789") }
	if len(host) > maxUsualBytes || slices.ContainsFunc(longRun.FindAllString(host, -1), hasDigit) {
		return cautionData
	}
	if suffix, icann := publicsuffix.PublicSuffix(host); !icann && strings.Contains(suffix, ".") {
		return cautionShared
	}
	return ""
}

// requestCaution is for an entry that admits a request by its method and path alone.
func requestCaution(rec *audit.Record) string {
	switch {
	case protocol.OfHost(rec.Host) != nil:
		return cautionProvider
	case onlyReads(rec) && rec.Method != http.MethodPost: // Listed under methods, a POST may have any body.
		return ""
	case strings.HasSuffix(rec.Path, "/git-receive-pack"):
		return cautionPush
	case apiOf(rec) == "graphql":
		return cautionGraphQL
	case apiOf(rec) == "mcp":
		return cautionMCP
	}
	return cautionAccount
}

var (
	mainRef       = regexp.MustCompile(`^refs/(heads/(main|master|trunk|develop|release.*|gh-pages)$|tags/)`)
	graveMutation = regexp.MustCompile(`(?i)merge|delete|PullRequestReview$`)
)

func permitCaution(api string, operations []string) string {
	switch {
	case protocol.Named(api).Hosts != nil:
		return cautionProvider
	case api == "git" && slices.ContainsFunc(operations, mainRef.MatchString):
		return cautionMain
	case api == "graphql" && slices.ContainsFunc(operations, graveMutation.MatchString):
		return cautionMutation
	case api == "mcp":
		return cautionTool
	}
	return ""
}
