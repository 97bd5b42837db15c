package mounts

import (
	"io/fs"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// A Plan describes a confined command's files. Its paths lead through no symbolic link.
type Plan struct {
	Mounts []Mount         // a folder before those below it
	Links  []safepath.Link // to be made again, since they lie in a folder that starts empty
	Seeds  []Seed
	Dir    string // the working folder
	Pins   []Pin  // a folder before those below it
	// History is the folder outside that holds an agent's history. It is "" if the agent has no
	// folder from there, as when a flag shows it the user's own instead.
	History string
	// Pipes are the named pipes that were found in read-only mounts, which leave them writable.
	Pipes []string
	// CgroupNamespaces says that the command may make them, since it could change no cgroup.
	CgroupNamespaces bool
	Withheld
	// CgroupMemory is the most memory that the cgroups allow, in bytes.
	CgroupMemory uint64
}

// A Kind is what a mount puts at its path.
type Kind uint8

// The kinds.
const (
	ReadOnly Kind = iota // what the machine has there, read-only
	Writable             // what the machine has there, writable
	Scratch              // what the machine has there, with changes that are thrown away
	Private              // an empty folder that the command may write to
	Listing              // a read-only folder that holds only the mounts and links below it
	Cover                // a read-only file that holds Content
)

// A Mount is one exception to the rule that the command has no files.
type Mount struct {
	Path string
	Kind Kind
	// Source is the real path that a ReadOnly or Writable mount shows, if that is not Path.
	// Either may end in a symbolic link, which is not followed.
	Source  string
	Mode    fs.FileMode // of a Private folder or a Listing
	Content string      // of a Cover
}

var emptyRoot = Mount{Path: "/", Kind: Listing}

func (m Mount) startsEmpty() bool { return m.Kind == Private || m.Kind == Listing }

// showsOutside reports whether a mount shows what the machine has at its path.
func (m Mount) showsOutside() bool { return !m.startsEmpty() && m.Kind != Cover && m.Source == "" }

// isSieved reports whether a mount is the listing of a folder that has lost only its secrets.
func (m Mount) isSieved() bool { return m.Kind == Listing && m.Mode != 0 }

// A Seed is a small file or a folder that a private folder starts with. The command may change it.
type Seed struct {
	Path    string      // absolute
	Mode    fs.FileMode // with [fs.ModeDir] for a folder
	Content []byte
}

// MountOver returns the mount that decides what the command finds at a path of the machine.
// Where there is none, that is the root, which is a Listing.
func (p *Plan) MountOver(path string) Mount {
	r, err := safepath.Resolve(path)
	if err != nil {
		return emptyRoot
	}
	for _, m := range slices.Backward(p.Mounts) {
		if safepath.Within(r.Real, m.Path) {
			return m
		}
	}
	return emptyRoot
}

// Shows reports whether the command sees what the machine has at path. A folder that has lost
// only its secrets counts as shown.
func (p *Plan) Shows(path string) bool {
	m := p.MountOver(path)
	r, err := safepath.Resolve(path)
	return m.showsOutside() || err == nil && m.isSieved() && m.Path == r.Real
}

// Writes reports whether the command may write to what it sees of the machine at path.
func (p *Plan) Writes(path string) bool {
	m := p.MountOver(path)
	return m.showsOutside() && m.Kind != ReadOnly
}
