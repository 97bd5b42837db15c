package mounts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// A machineMount is a line of the machine's mount table.
type machineMount struct {
	device string
	root   string // the path that it shows, within its file system
	point  string
	fsType string
}

type mountTable []machineMount

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func readMountTable() mountTable {
	text, _ := os.ReadFile("/proc/self/mountinfo") // Without /proc, the sandbox fails too.
	var table mountTable
	for line := range strings.Lines(string(text)) {
		_, source, _ := strings.Cut(line, " - ")
		fsType, _, _ := strings.Cut(source, " ")
		if fields := strings.Split(line, " "); len(fields) > 4 {
			table = append(table, machineMount{
				device: fields[2],
				root:   mountEscapes.Replace(fields[3]),
				point:  mountEscapes.Replace(fields[4]),
				fsType: fsType,
			})
		}
	}
	return table
}

// aliasesOf returns the other paths at which bind mounts show a real path.
func (t mountTable) aliasesOf(path string) []string {
	info, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	var aliases []string
	// Any of the mounts above the path may be the one in force, so each guess is checked.
	for _, holder := range t {
		if !safepath.Within(path, holder.point) {
			continue
		}
		inner := filepath.Join(holder.root, strings.TrimPrefix(path, holder.point))
		for _, other := range t {
			if other.device != holder.device || !safepath.Within(inner, other.root) {
				continue
			}
			alias := filepath.Join(other.point, strings.TrimPrefix(inner, other.root))
			if alias == path || slices.Contains(aliases, alias) {
				continue
			}
			if found, err := os.Lstat(alias); err == nil && os.SameFile(info, found) {
				aliases = append(aliases, alias)
			}
		}
	}
	return aliases
}

// writableAlias finds another mount through which a file, or a step of the way to it,
// could be changed.
func (p *planner) writableAlias(file safepath.Resolution) (string, bool) {
	steps := slices.Clone(file.Nodes)
	for _, link := range file.Links {
		steps = append(steps, link.Path)
	}
	for _, step := range steps {
		for _, alias := range p.machine.aliasesOf(step) {
			if p.isReplaceable(alias) || step == file.Real && p.mountOver(alias).Kind == Writable {
				return alias, true
			}
		}
	}
	return "", false
}

// visibleAlias finds another mount that shows a file, or the folder of one yet to come.
func (p *planner) visibleAlias(file safepath.Resolution) (string, bool) {
	aliases := p.machine.aliasesOf(file.Real)
	for _, folder := range p.machine.aliasesOf(filepath.Dir(file.Real)) {
		aliases = append(aliases, filepath.Join(folder, filepath.Base(file.Real)))
	}
	for _, alias := range aliases {
		if !p.hides(alias) {
			return alias, true
		}
	}
	return "", false
}
