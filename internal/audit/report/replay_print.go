package report

import "github.com/fetchgate/fetchgate/internal/audit"

const maxFlipRows = 100

type flip struct {
	flipKey
	Count int64 `json:"count"`
	sighting
}

func listFlips(t *tally[flipKey, sighting]) []flip {
	flips := []flip{}
	for _, it := range t.sorted() {
		flips = append(flips, flip{it.key, it.weight, it.value})
	}
	return flips
}

// Print implements View.
func (r *Replay) Print(out Output, read *audit.Reader) error {
	toDeny, toAllow := listFlips(&r.toDeny), listFlips(&r.toAllow)
	folded := r.toDeny.folded || r.toAllow.folded
	if out.Format == JSON {
		return printJSON(out.W, struct {
			replayTotals
			Unreadable int  `json:"unreadable"`
			Folded     bool `json:"folded"`
		}{r.replayTotals, read.Unreadable, folded}, listOf("flips", append(toDeny, toAllow...)))
	}
	p := &page{Output: out}
	p.say("Of %d decisions replayed, %d would now be denied and %d would now be allowed.", r.Replayed, r.NowDenied, r.NowAllowed)
	if r.Skipped > 0 {
		p.say("Not replayed, because the policy's entries did not decide them: %d", r.Skipped)
	}
	if r.CredentialsUnchecked > 0 {
		p.say("Credentials are judged only by the proxy, so they were left out of %d decisions.",
			r.CredentialsUnchecked)
	}
	if r.BodiesUnchecked > 0 {
		p.say("The log has only operations, so bodies were left out of %d decisions, "+
			"which api could still refuse.", r.BodiesUnchecked)
	}
	if r.LinksUnchecked > 0 {
		p.say("Whether a URL was linked was left out of %d decisions, which have no recorded "+
			"distance.", r.LinksUnchecked)
	}
	if r.usedDistances {
		p.say("Distances are as recorded, so changes to the start URLs were left out.")
	}
	p.unreadable(read)
	p.flips("Would now be denied", toDeny, r.NowDenied)
	p.flips("Would now be allowed", toAllow, r.NowAllowed)
	if r.Unchecked > 0 {
		p.say("The log has no addresses for %d of these, so the address checks could still refuse them.", r.Unchecked)
	}
	if folded {
		p.say("There were too many groups to track, so the smallest were folded into (others). Totals are exact, but a group's count may be low.")
	}
	return nil
}

func (p *page) flips(title string, flips []flip, left int64) {
	var rows []row
	for _, f := range flips[:min(len(flips), maxFlipRows)] {
		now := string(f.Now)
		if f.Unchecked {
			now += " (addresses not checked)"
		}
		rows = append(rows, row{cells: []cell{number(f.Count), logged(f.Was), logged(now), logged(f.Host), number(int64(f.Port)), logged(f.Role), logged(f.ID)}})
		left -= f.Count
	}
	if left > 0 {
		rows = append(rows, row{cells: []cell{number(left), {}, {}, plain("(others)"), {}, {}, {}}})
	}
	if len(rows) > 0 {
		p.heading(title)
		p.table([]string{"Count", "Was", "Now", "Host", "Port", "Role", "Last id"}, rows)
	}
}
