package serve

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestALostLogIsOpenedAgainWithoutASignal(t *testing.T) {
	t.Parallel()
	for how, lose := range map[string]func(string) error{
		"deleted": os.Remove,
		"moved":   func(log string) error { return os.Rename(log, log+".1") },
	} {
		t.Run(how, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "audit.jsonl")
			p := rig.Serve(t, rig.Options{Policy: oldPolicy, Args: []string{"--audit-log", log}})
			assert.Must(t, lose(log))
			p.AwaitStderr(t, log+" was "+how, 1)
			p.Ask(t, rig.Connect("new.test:443"))
			records := rig.ReadRecords(t, log)
			rig.WantRecords(t, records, "connect deny not_allowlisted")
		})
	}
}
