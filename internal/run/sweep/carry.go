package sweep

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
)

// maxCarried bounds how often git is started for one config.
const maxCarried = 500

// A Copy is a private folder that the command gets in the place of a repository's own.
type Copy struct {
	Private string
	// Real is the git folder whose configs it holds, or else the folder of hooks.
	Real string
	// Configs are what the command starts with, by the file's name. They are nil for hooks.
	Configs map[string]git.Config
}

// carry keeps what is harmless in the private copies, and names the rest.
func (s *sweeper) carry() (err error) {
	for _, c := range s.Copies {
		// The user may have removed the repository, or an unprotected one was replaced.
		if r, lost := safepath.Resolve(c.Real); lost != nil || len(r.Links) > 0 {
			continue
		}
		private, openErr := (&folder{}).open(c.Private)
		if private == nil {
			err = cmp.Or(err, openErr)
			continue
		}
		if c.Configs == nil {
			s.carryHooks(private, c.Real)
		}
		for name, start := range c.Configs {
			s.carryConfig(private, c.Real, name, start)
		}
		private.close()
	}
	return err
}

// carryConfig applies to the real config what the command has changed in its copy since start.
func (s *sweeper) carryConfig(private *folder, dir, name string, start git.Config) {
	text, isReadable := private.read(name)
	if isReadable && string(text) == start.Text() {
		return
	}
	path := filepath.Join(dir, name)
	end, err := git.ParseConfig(text)
	if !isReadable || err != nil {
		s.say("the command's changes to %s were not kept, since git cannot read them", words(path))
		return
	}
	if text, err = git.ReadConfigFile(dir, name); errors.Is(err, fs.ErrNotExist) {
		return
	}
	current, parseErr := git.ParseConfig(text)
	err = cmp.Or(err, parseErr)

	var lost []string
	carried := 0
	apply := func(key string, isAllowed bool, change func() error) {
		if isAllowed && err == nil && carried < maxCarried {
			carried++
			if err = change(); err == nil {
				return
			}
		}
		lost = append(lost, key)
	}
	for _, one := range end {
		if !slices.Contains(start, one) && !slices.Contains(current, one) {
			mayJoin := one.MayJoin(current) || s.namesOwnWorkTree(dir, one)
			apply(one.Key, mayJoin, func() error { return git.Set(path, one) })
		}
	}
	var removed []string
	for _, one := range start {
		hasKey := func(other git.Setting) bool { return other.Key == one.Key }
		if !slices.ContainsFunc(end, hasKey) && slices.ContainsFunc(current, hasKey) && !slices.Contains(removed, one.Key) {
			removed = append(removed, one.Key)
			mayLeave := one.MayLeave() || one.Key == "core.worktree" && inModules.MatchString(dir)
			apply(one.Key, mayLeave, func() error { return git.Unset(path, one.Key) })
		}
	}
	switch {
	case err != nil:
		s.say("the command's git settings %s were not kept: %w", listed(lost), err)
	case len(lost) > 0:
		s.say("the command's git settings %s were not kept; set them yourself or, if you trust the command, add --write %s",
			listed(lost), words(path))
	}
}

// carryHooks keeps only those of Git LFS, without which a push would leave its files behind.
func (s *sweeper) carryHooks(private *folder, hooks string) {
	var lost []string
	for _, e := range private.entries {
		text, _ := private.read(e.name)
		if e.kind.IsDir() || s.Stamps[stampOfHook(private, e.name)] {
			continue
		}
		if !git.IsLFSHook(text) || !slices.Contains(git.HookNames, e.name) || addHook(hooks, e.name, text) != nil {
			lost = append(lost, e.name)
		}
	}
	if len(lost) > 0 {
		s.say("the command's hooks %s were not kept; install them yourself or, if you trust the command, add --write %s",
			listed(lost), words(hooks))
	}
}

// stampOfHook stays the same when a hook manager writes the same file again.
func stampOfHook(private *folder, name string) digest {
	text, _ := private.read(name) // Only what has no content gives none.
	return digestOf(private.pathOf(name), string(text), private.readLink(name))
}

func addHook(hooks, name string, text []byte) error {
	path := filepath.Join(hooks, name)
	file, err := safepath.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o777)
	if errors.Is(err, fs.ErrExist) {
		return nil // The user's own comes first.
	}
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
