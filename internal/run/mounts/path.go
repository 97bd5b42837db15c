package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

func follow(path string) (safepath.Resolution, error) {
	r, err := safepath.Resolve(path)
	if err != nil {
		return r, fmt.Errorf("%s: %w", path, withoutPath(err))
	}
	return r, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func hasOtherNames(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}

func isOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}
