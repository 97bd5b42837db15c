package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// surveyWork walks each mount by itself, as the sweep will.
func (p *planner) surveyWork() error {
	areas := []string{p.dir}
	for _, r := range p.named() {
		areas = append(areas, r.Real)
	}
	for _, c := range p.work.checkouts {
		areas = append(areas, c.Top, c.Common)
	}
	isInArea := func(path string) bool {
		return slices.ContainsFunc(areas, func(area string) bool {
			// Only a flag that names the root or a folder of the system's is meant for them.
			if area == "/" {
				return p.isNamed("/") && !slices.Contains(unsurveyed, path)
			}
			return safepath.Within(path, area)
		})
	}
	hasMount := func(path string) bool {
		m, found := p.mounts[path]
		return found && !p.isRedundant(m)
	}
	p.work.survey = sweep.NewSurvey(rules)
	roots := slices.Concat(areas, slices.Collect(maps.Keys(p.mounts)))
	slices.Sort(roots)
	for _, root := range slices.Compact(roots) {
		isWalkedFromAbove := !hasMount(root) && isInArea(filepath.Dir(root))
		if p.hides(root) || !isInArea(root) || isWalkedFromAbove {
			continue
		}
		if !file.IsFolder(root) {
			p.work.survey.AddFile(root)
			continue
		}
		// A folder that can be written but not listed matters only where the sweep would need to list it.
		err := p.work.survey.Walk(root, hasMount)
		if err != nil && (p.isWritable(root) || !errors.Is(err, fs.ErrPermission)) {
			return hint.Add(fmt.Errorf("cannot look for .env files and hooks in %w", err),
				"make that folder readable, or name only folders that do not hold it")
		}
		p.work.scope.Shown = append(p.work.scope.Shown, root)
		if p.mountOver(root).Kind == Writable {
			p.work.scope.Roots = append(p.work.scope.Roots, root)
		}
	}
	// A folder that has lost a secret's file has its links made again.
	for path := range p.links {
		if p.mountOver(path).Kind == Listing && isInArea(path) {
			p.work.survey.AddFile(path)
		}
	}
	return nil
}

// unsurveyed folders hold nobody's work, and are large.
var unsurveyed = []string{"/nix", "/nix/store", "/snap", "/sys", "/usr"}
