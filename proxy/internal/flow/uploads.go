package flow

import (
	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// Uploading returns the host:port of each open tunnel whose client has sent bytes that
// are still to be passed on.
func (t *Table) Uploading() []string {
	var targets []string
	for _, f := range t.all() {
		if f.event == audit.Connect && f.isOpen() && f.holdsUpload() {
			targets = append(targets, f.target.Authority())
		}
	}
	return targets
}

func (f *Flow) holdsUpload() bool {
	// A relay counts bytes against the limit before it writes them, and in Up afterwards.
	isWriting := f.opaque && f.client.uploaded.Load() > f.Up.Load()
	return isWriting || relay.HasUnread(f.client.Socket)
}
