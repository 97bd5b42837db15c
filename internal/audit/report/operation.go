package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxOperationBytes = 256
	maxShownPathBytes = 128
)

// operationHint says what to do, since git hides the body of a refusal.
const operationHint = "An entry with `api` passes only what is harmless or in its `permit`. " +
	"If the command was meant to do this, change the entry as the detail says; " +
	"`audit --suggest` drafts a `permit` from the log. " +
	"Otherwise the command may have been hijacked."

// requestReasons are the refusals whose detail the summary shows.
var requestReasons = []policy.Reason{policy.OperationNotAllowed, policy.NotLinked}

// requestDetail says which request was refused and why, or "" for another reason.
// Groups are split by it, so that one refused request does not hide another.
func requestDetail(reason policy.Reason, rec *audit.Record) string {
	if !slices.Contains(requestReasons, reason) {
		return ""
	}
	detail := clip(rec.Method, maxWordBytes) + " " + clip(rec.Path, maxShownPathBytes)
	switch {
	case rec.Detail != "" && (rec.Reason == reason || reason == policy.NotLinked):
		detail += ": " + rec.Detail
	case len(rec.Operations) > 0: // Report mode writes no detail.
		detail += ": it asked for " + strings.Join(rec.Operations, ", ")
	case rec.Distance != nil:
		detail += fmt.Sprintf(": the URL is %d links from a start URL", *rec.Distance)
	}
	return clip(strings.TrimSpace(detail), maxDetailBytes)
}

// clipOperations bounds the operations that a group keeps.
func clipOperations(operations []string) (clipped []string) {
	for _, operation := range operations[:min(len(operations), audit.MaxOperations)] {
		clipped = append(clipped, clip(operation, maxOperationBytes))
	}
	return clipped
}

// listsAllOperations is false if the record has none, or may have had no room for some.
func listsAllOperations(rec *audit.Record) bool {
	return len(rec.Operations) > 0 && len(rec.Operations) < audit.MaxOperations
}
