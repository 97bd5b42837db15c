package safepath

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// enterTree runs a script in a new folder named work, beside home, and stays there.
func enterTree(t *testing.T, script string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HOME", filepath.Join(dir, "home"))
	shell := exec.Command("/bin/sh", "-ec", "mkdir home work; printf mine >home/file; cd work;"+script)
	shell.Dir = dir
	assert.Must(t, shell.Run())
	t.Chdir(filepath.Join(dir, "work"))
}

func read(path string) (string, error) {
	file, err := Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), err
}

func wantUntouched(t *testing.T) {
	t.Helper()
	text, err := os.ReadFile(os.Getenv("HOME") + "/file")
	assert.Must(t, err)
	assert.Equal(t, "the file in the home folder", string(text), "mine")
	entries, err := filepath.Glob(os.Getenv("HOME") + "/new*")
	assert.Must(t, err)
	assert.Equal(t, "new files in the home folder", len(entries), 0)
}

func TestPlantedLinksAreRefused(t *testing.T) {
	for name, tt := range map[string]struct{ script, path string }{
		"the last name":            {"ln -s ~/file log", "log"},
		"a folder":                 {"ln -s ~ logs", "logs/file"},
		"to a new file":            {"ln -s ~/new log", "log"},
		"within its own folder":    {"touch .envrc; ln -s .envrc log", "log"},
		"above the working folder": {"ln -s ~/file ../log", "../log"},
		"behind a missing folder":  {"ln -s ~/file log", "missing/../log"},
		"deep in the home folder":  {"mkdir ~/.agent; ln -s ~/file ~/.agent/log", "../home/.agent/log"},
		"in a shared home folder":  {"chmod 1777 ~; ln -s file ~/log", "../home/log"},
		"behind a trusted link":    {"ln -s ~/file log; ln -s $PWD/log ~/log", "../home/log"},
		"a volume that leads out":  {"ln -s ..data/file file; ln -s ../home ..data", "file"},
		"a volume that leads up":   {"ln -s .. ..data", "..data/home/file"},
		"a volume's false version": {"ln -s ..data/file file; ln -s ..1 ..data; ln -s ~ ..1", "file"},
		"a volume's false name":    {"mkdir ..data; ln -s ..data/../../home/file log", "log"},
	} {
		t.Run(name, func(t *testing.T) {
			enterTree(t, tt.script)
			_, readErr := Open(tt.path)
			_, writeErr := OpenFile(tt.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
			for _, err := range []error{readErr, writeErr, MkdirAll(tt.path, 0o700)} {
				if _, planted := errors.AsType[*PlantedError](err); !planted {
					t.Errorf("got %v, want a planted link", err)
				}
			}
			wantUntouched(t)
		})
	}
}

func TestHonestLinksAreFollowed(t *testing.T) {
	for name, tt := range map[string]struct{ script, path string }{
		"a dotfile":      {"ln -s file ~/.policy", "../home/.policy"},
		"a dotfile tree": {"mkdir ~/.config; ln -s ~ ~/.config/tool", "../home/.config/tool/file"},
		"a hard link":    {"ln ~/file file", "file"},
		"a volume":       {"mkdir ..1; cp ~/file ..1; ln -s ..1 ..data; ln -s ..data/file file", "file"},
	} {
		t.Run(name, func(t *testing.T) {
			enterTree(t, tt.script)
			text, err := read(tt.path)
			assert.Must(t, err)
			assert.Equal(t, "text", text, "mine")
		})
	}
}

func TestTheHomeFolderIsNotTrustedAsTheWorkingFolder(t *testing.T) {
	enterTree(t, "ln -s file ~/log")
	t.Chdir(os.Getenv("HOME"))
	_, err := Open("log")
	assert.Contains(t, "error", assert.Message(err), "symbolic link", "hint: ", "/home/file")
}

func TestAHomeLinkInTheWorkingFolderIsNotTrusted(t *testing.T) {
	enterTree(t, "ln -s ../home home")
	t.Setenv("HOME", os.Getenv("PWD")+"/home")
	_, err := Open(os.Getenv("HOME") + "/file")
	assert.Contains(t, "error", assert.Message(err), "work/home is a symbolic link")
}

// Home Manager reaches each file through a link in the store, which a single user may own.
func TestLinksInTheNixStoreAreTrustedWhoeverOwnsIt(t *testing.T) {
	const link = "/nix/store/0-home-manager-files/.config/fetchgate/policy.yml"
	assert.Equal(t, link, isTrusted(link), true)
}

func TestADescriptorCanBeNamed(t *testing.T) {
	out, in, err := os.Pipe()
	assert.Must(t, err)
	defer out.Close()
	file, err := OpenFile(fmt.Sprint("/dev/fd/", in.Fd()), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	assert.Must(t, err)
	_, err = file.WriteString("through")
	assert.Must(t, errors.Join(err, file.Close(), in.Close()))
	text, err := io.ReadAll(out)
	assert.Must(t, err)
	assert.Equal(t, "text", string(text), "through")
}

// Images often link a log to /dev/stdout, whose real path means nothing to the next process.
func TestALinkToADescriptorIsNamedByItsNumber(t *testing.T) {
	out, in, err := os.Pipe()
	assert.Must(t, err)
	defer out.Close()
	defer in.Close()
	descriptor := fmt.Sprint("/dev/fd/", in.Fd())
	enterTree(t, "ln -s "+descriptor+" log")
	_, err = OpenFile("log", os.O_WRONLY, 0)
	assert.Contains(t, "error", assert.Message(err), "name the file as "+descriptor)
}

func TestAHardLinkIsNotWritten(t *testing.T) {
	enterTree(t, "ln ~/file log")
	_, err := OpenFile("log", os.O_WRONLY|os.O_TRUNC, 0)
	assert.Equal(t, "a hard link is refused", errors.Is(err, ErrHardLink), true)
	wantUntouched(t)
}

func TestALinkThatAppearsAfterTheCheckIsNotFollowed(t *testing.T) {
	for replaced, target := range map[string]string{"logs": "../home", "logs/file": "../../home/file"} {
		enterTree(t, "mkdir logs; touch logs/file")
		route, err := followTrusted("logs/file")
		assert.Must(t, err)
		assert.Must(t, errors.Join(os.RemoveAll(replaced), os.Symlink(target, replaced)))
		if _, err := route.OpenFile(os.O_WRONLY|os.O_TRUNC, 0); err == nil {
			t.Errorf("a link at %s was followed", replaced)
		}
		wantUntouched(t)
	}
}

func TestANamedPipeNeedsItsOtherEnd(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	assert.Must(t, exec.Command("mkfifo", pipe).Run())
	written := make(chan error)
	go func() { written <- os.WriteFile(pipe, []byte("through"), 0) }()
	text, err := read(pipe)
	assert.Must(t, errors.Join(err, <-written))
	assert.Equal(t, "text", text, "through")

	_, err = OpenFile(pipe, os.O_WRONLY, 0)
	assert.Equal(t, "a lonely pipe is refused", errors.Is(err, errLonelyPipe), true)
}

func TestWhereRootsLinksAreTheSystems(t *testing.T) {
	for folder, want := range map[string]bool{
		"/": true, "/var": true, "/etc/ssl/certs": true, "/run/secrets": true, "/usr/local/etc": true,
		"/app": false, "/usr/src/app": false, "/var/lib/jenkins": false, "/run/user/0": false, "/etcetera": false,
	} {
		assert.Equal(t, folder, isSystemFolder(folder), want)
	}
	top, err := os.Lstat("/")
	assert.Must(t, err)
	assert.Equal(t, "/usr/bin is root's alone", isRootsAlone("/usr/bin", owner(top)), true)
	open := t.TempDir()
	assert.Must(t, errors.Join(os.Chmod(open, 0o777), os.Symlink("/", open+"/link")))
	assert.Equal(t, "a folder that anyone can write is root's alone", isRootsAlone(open+"/link", 0), false)
}
