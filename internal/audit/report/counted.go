package report

import "github.com/fetchgate/fetchgate/internal/audit"

// maxCount is more than a proxy can count at once. It keeps a forged count from
// overflowing a total.
const maxCount = 1_000_000_000

// Weight returns the number of records that rec stands for.
func Weight(rec *audit.Record) int64 {
	if rec.Event != audit.Counted {
		return 1
	}
	return min(max(rec.Count, 1), maxCount)
}
