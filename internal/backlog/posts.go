package backlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

const maxFrontMatterKiB = 256

// readPosts maps the title token of each post in a folder, which may be missing, to its file's
// name. A title that cannot be read is only a warning, since that only weakens the duplicate check.
func readPosts(dir string, say safetext.Printer) (map[string]string, error) {
	files, err := safepath.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	posts := map[string]string{}
	for _, file := range files {
		name := file.Name()
		if file.IsDir() || name[0] == '.' || !strings.EqualFold(filepath.Ext(name), ".md") {
			continue
		}
		if title, err := postTitle(filepath.Join(dir, name)); err != nil {
			say("warning: this post is left out of the duplicate check: %w", err)
		} else {
			posts[token(title)] = name
		}
	}
	return posts, nil
}

var frontMatter = regexp.MustCompile(`(?ms)\A(\s*^---[ \t]*\r?\n.*?)^(?:---|\.\.\.)[ \t]*\r?$`)

func postTitle(path string) (string, error) {
	f, err := safepath.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(file.Decode(f), maxFrontMatterKiB<<10))
	if err != nil {
		return "", err
	}
	m := frontMatter.FindSubmatch(head)
	if m == nil {
		return "", fmt.Errorf("%s:1: there is no front matter between --- lines in the first %d KiB",
			path, maxFrontMatterKiB)
	}
	root, _, err := yamlnode.Parse(path, m[1])
	if err != nil {
		return "", err
	}
	var find yamlnode.Finder
	if title := yamlnode.Text(find.Get(root, "title")); title != "" {
		return title, nil
	}
	return "", fmt.Errorf("%s:1: the front matter has no title", path)
}
