package protocol

import "errors"

const lfsType = "application/vnd.git-lfs+json"

// readLockCheck leaves the body unread. Git LFS makes this call before every push, and
// it only lists the repository's locks.
func readLockCheck(r Input) ([]string, error) {
	if r.Query != "" {
		return nil, errQuery
	}
	return nil, requireType(r.Header, lfsType)
}

// readBatch reads the call that asks where large files are kept. A download is part of a
// fetch. An upload is part of a push, so it needs the permit for that push's ref.
func readBatch(r Input) ([]string, error) {
	if r.Query != "" {
		return nil, errQuery
	}
	if err := requireType(r.Header, lfsType); err != nil {
		return nil, err
	}
	var batch lfsBatch
	if err := walkBody(r.Body, batch.read); err != nil {
		return nil, err
	}
	switch {
	case batch.operation == "download":
		return nil, nil
	case batch.operation != "upload":
		return nil, errNotABatch
	case !isRefName(batch.ref):
		return nil, errors.New("the upload names no valid ref; send large files with git push")
	}
	return []string{batch.ref}, nil
}

var errNotABatch = errors.New("the body is not a download or an upload of Git LFS")

type lfsBatch struct{ operation, ref string }

func (b *lfsBatch) read(j jsonReader) error {
	return j.members(func(key string) (err error) {
		switch key {
		case "operation":
			b.operation, err = j.readString(maxKeyBytes)
			return err
		case "ref":
			return j.members(func(key string) error {
				if key != "name" {
					return errNotABatch
				}
				b.ref, err = j.readString(maxKeyBytes)
				return err
			})
		case "objects", "transfers", "hash_algo":
			return j.skip()
		}
		return errNotABatch
	})
}
