package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// systemPaths are visible and read-only, where the machine has them.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap",
	// Nix and Guix.
	"/nix/store", "/nix/var/nix/profiles", "/gnu/store", "/var/guix/profiles",
	"/run/current-system", "/run/opengl-driver",
	// Parts of installed programs, which packages generate.
	"/var/cache/fontconfig", "/var/lib/aspell", "/var/lib/ca-certificates", "/var/lib/gems", "/var/lib/ghc",
	"/var/lib/texmf",
	// These are often links that lead out of the folders above.
	"/usr/local", "/etc/group", "/etc/hosts", "/etc/localtime", "/etc/machine-id", "/etc/nsswitch.conf",
	"/etc/passwd", "/etc/resolv.conf", "/etc/ssl/certs",
}

// settingsFolders hold the machine's passwords and keys among its settings.
var settingsFolders = []string{"/etc", "/usr/local/etc"}

// rootsKernelFolders give root, even without capabilities, the machine's set-up data, its
// crash logs and traces of its other processes.
var rootsKernelFolders = []string{
	"/sys/firmware", "/sys/fs/bpf", "/sys/fs/pstore", "/sys/kernel/debug", "/sys/kernel/tracing",
}

func (p *planner) showSystem() {
	for _, path := range systemPaths {
		r, err := follow(path)
		if err != nil || belongsToTheKernel(r.Real, ReadOnly) {
			continue
		}
		if _, err := os.Stat(r.Real); err != nil {
			continue
		}
		if p.hides(r.Real) {
			if len(r.Links) > 0 && (p.holdsHome(r.Real) || r.Planted() != nil) {
				continue
			}
			p.mounts[r.Real] = Mount{Path: r.Real, Kind: ReadOnly}
		}
		p.keepLinks(r)
	}
	for _, path := range rootsKernelFolders {
		if os.Geteuid() == 0 && isRealFolder(path) {
			p.mounts[path] = coverFor(path)
		}
	}
}

// systemSecrets returns the settings that this user can read and others cannot, as root can
// read /etc/shadow. It leaves out what a flag names.
func (p *planner) systemSecrets() (secrets []string) {
	for _, path := range settingsFolders {
		r, err := follow(path)
		if err == nil && (!p.hides(r.Real) || p.mounts[r.Real].isSieved()) && p.mountOver(r.Real).Kind != Writable {
			secrets = append(secrets, p.secretsIn(r.Real)...)
		}
	}
	return secrets
}

func (p *planner) secretsIn(folder string) (secrets []string) {
	entries, _ := os.ReadDir(folder) // Nothing can be found in a folder that cannot be listed.
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if _, hasMount := p.mounts[path]; hasMount && (p.hides(path) || p.isNamed(path)) {
			continue
		}
		info, err := entry.Info()
		switch {
		case err != nil:
		case isOnlyOurs(path, info) && !safepath.Within(p.dir, path):
			secrets = append(secrets, path)
		case info.IsDir():
			secrets = append(secrets, p.secretsIn(path)...)
		case info.Mode().Type() == fs.ModeNamedPipe:
			p.systemPipes = append(p.systemPipes, path)
		}
	}
	return secrets
}

func (p *planner) isNamed(path string) bool {
	return slices.ContainsFunc(p.named(), func(r safepath.Resolution) bool { return r.Real == path })
}

// isOnlyOurs reports whether this user can read a file, or enter a folder, and others cannot.
func isOnlyOurs(path string, info fs.FileInfo) bool {
	// The bits for others in a mode have the values of these requests.
	right := uint32(unix.R_OK)
	if info.IsDir() {
		right = unix.X_OK
	}
	return uint32(info.Mode())&right == 0 && (file.IsOwn(info) || unix.Access(path, right) == nil)
}
