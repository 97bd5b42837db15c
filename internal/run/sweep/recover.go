package sweep

import (
	"fmt"
	"path/filepath"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// Recover finishes for each of the user's runs that was killed.
func Recover(say safetext.Printer) error {
	return eachRun(func(path string) error { return recoverRun(path, say) })
}

func recoverRun(path string, say safetext.Printer) error {
	folder, err := lockRun(path)
	if err != nil {
		return nil // Its run is alive, or has just ended.
	}
	defer folder.Close()
	j := &Journal{path: path, Reaches: func(string) bool { return false }}
	j.Say = func(format string, args ...any) { say("after a run that was killed: "+format, args...) }
	if j.record, err = readRecord(path); unlessGone(err) != nil {
		return hint.Addf(fmt.Errorf("cannot read the journal of a run that was killed: %w", err),
			"look for hooks and settings that its command made, and remove %s", words(path))
	}
	for _, dir := range j.record.Held {
		if !file.IsFolder(filepath.Join(dir, git.HoldFolder)) {
			continue
		}
		if hold, err := git.NewHold(dir); err == nil {
			j.holds = append(j.holds, hold)
		}
	}
	return j.finish()
}
