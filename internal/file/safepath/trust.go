package safepath

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// Nothing records which folders earlier commands could write. So a link is trusted only in a
// folder whose writer would not need one: that command could already run code as the user.

// A PlantedError says that a path leads through a link that a command could have made.
type PlantedError struct {
	Link string
	Real string // where the whole path leads
}

func (e *PlantedError) Error() string {
	return safetext.Line(e.Link) + " is a symbolic link that a command could have put there"
}

// Hint names the file that the link leads to.
func (e *PlantedError) Hint() string {
	return "remove it or, if you made it, name the file as " + safetext.Line(e.Real)
}

// Planted returns the first link on the path that a command could have made, or nil.
func (r Resolution) Planted() *PlantedError {
	for _, link := range r.Links {
		if !isVolumeLink(link) && !isTrusted(link.Path) && !isUsersWayIn(link) {
			return &PlantedError{Link: link.Path, Real: r.lastingName()}
		}
	}
	return nil
}

// lastingName returns a path to the resolved file that another process can be given.
func (r Resolution) lastingName() string {
	if r.rest == "." && filepath.Dir(r.start) == fmt.Sprintf("/proc/%d/fd", os.Getpid()) {
		return "/dev/fd/" + filepath.Base(r.start)
	}
	return r.Real
}

var volumeVersion = regexp.MustCompile(`^\.\.[^./][^/]*$`)

// isVolumeLink reports whether a link is one of those with which Kubernetes swaps a volume's
// files: NAME to ..data/NAME, and ..data to ..VERSION. Whoever makes such a link gains
// nothing, since it leads only into a folder that is kept for this purpose.
func isVolumeLink(link Link) bool {
	name := filepath.Base(link.Path)
	if name == "..data" {
		return volumeVersion.MatchString(link.Target)
	}
	return link.Target == "..data/"+name
}

// isUsersWayIn reports whether a link lies on the user's own way to the working folder or the
// home folder. Relative paths and start-up files depend on it already.
func isUsersWayIn(link Link) bool {
	dir, _ := os.Getwd() // This is PWD, if that leads to the working folder.
	for _, path := range []string{dir, os.Getenv("HOME")} {
		if way, err := Resolve(path); err == nil && slices.Contains(way.Links, link) {
			return !isInWorkingFolder(link.Path)
		}
	}
	return false
}

// isInWorkingFolder reports whether "--write ." would let a command change a real path.
func isInWorkingFolder(path string) bool {
	dir, err := syscall.Getwd()
	return err == nil && dir != "/" && Within(path, dir)
}

// isTrusted reports whether what lies at a real path is the system's, or the user's own doing.
func isTrusted(path string) bool {
	folder := filepath.Dir(path)
	if Within(folder, "/proc") || Within(folder, "/nix/store") || folder == "/dev" || isDotfileFolder(folder) {
		return true
	}
	// In a user namespace, the machine's root may appear as another user.
	top, err := os.Lstat("/")
	if err != nil || !isRootsAlone(path, owner(top)) {
		return false
	}
	// Root's commands run as root, so there the owner proves nothing by itself. Root may work in
	// a folder such as /mnt or /usr/app, but whoever can write to /etc needs no link.
	isRoot := os.Geteuid() == 0 || os.Geteuid() == owner(top)
	return !isRoot || Within(folder, "/etc") || isSystemFolder(folder) && !isInWorkingFolder(path)
}

// DotfileFolders returns the real paths of the folders in which the user's own links are
// trusted. They hold start-up files, programs or policies.
func DotfileFolders() []string {
	home, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	if err != nil || !filepath.IsAbs(home) {
		return nil
	}
	// Containers often make /tmp the home folder.
	if info, err := os.Stat(home); err != nil || info.Mode()&writableByAll != 0 {
		return nil
	}
	var folders []string
	for _, name := range []string{".", "bin", ".config", ".config/fetchgate", ".local", ".local/bin"} {
		folders = append(folders, filepath.Join(home, name))
	}
	return folders
}

// isDotfileFolder leaves out the working folder, which is the one that --write most often names.
func isDotfileFolder(folder string) bool {
	dir, _ := syscall.Getwd() // One that is gone holds no link.
	return folder != dir && slices.Contains(DotfileFolders(), folder)
}

// isRootsAlone reports whether only root could have put something at a real path. It works
// down from the root, so that nobody else can change a step once it has passed.
func isRootsAlone(path string, root int) bool {
	step := "/"
	for name := range strings.SplitSeq(path, "/") {
		step = filepath.Join(step, name)
		info, err := os.Lstat(step)
		if err != nil || owner(info) != 0 && owner(info) != root {
			return false
		}
		if step != path && (!info.IsDir() || info.Mode()&writableByAll != 0) {
			return false
		}
	}
	return true
}

const writableByAll = 0o002

func owner(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

var (
	systemFolders = []string{"/", "/home", "/mnt", "/opt", "/private", "/var", "/var/lib", "/var/log"}
	systemTrees   = []string{"/dev", "/etc", "/nix", "/private/etc", "/run", "/snap", "/sys", "/usr"}
	// These lie in the system's trees, but are places to work in.
	workTrees = []string{"/run/media", "/run/user", "/usr/local/src", "/usr/src"}
)

func isSystemFolder(folder string) bool {
	holds := func(tree string) bool { return Within(folder, tree) }
	return slices.Contains(systemFolders, folder) ||
		slices.ContainsFunc(systemTrees, holds) && !slices.ContainsFunc(workTrees, holds)
}
