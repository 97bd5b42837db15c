package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// exampleEndings mark a .env file that is meant to be read.
var exampleEndings = []string{".example", ".sample", ".template", ".tmpl", ".tpl", ".dist", ".schema"}

const maxDotenvMiB = 1

// hideDotenvs covers each .env file that may hold a secret.
func (p *planner) hideDotenvs() error {
	byCheckout := map[git.Checkout][]string{}
	for _, path := range p.work.survey.Dotenvs {
		r, err := follow(path)
		if err != nil || isExample(path) || !p.canHide(r.Real) || isExample(r.Real) {
			continue
		}
		// Without a link, the next run would not know its target for what it is.
		for _, link := range r.Links {
			p.pin(wayTo(link.Path))
			p.work.scope.Links = append(p.work.scope.Links, link.Path)
		}
		c, found := git.Discover(filepath.Dir(r.Real))
		if !found || p.hides(c.Common) {
			c = git.Checkout{}
		}
		byCheckout[c] = append(byCheckout[c], r.Real)
	}
	for c, paths := range byCheckout {
		var tracked map[string]git.Blob
		if c.Top != "" {
			tracked, _ = c.Tracked(paths...) // If git cannot tell, they are all hidden.
		}
		for _, path := range paths {
			p.hideDotenv(path, c, tracked[path])
		}
	}
	slices.Sort(p.work.Hidden)
	return nil
}

func isExample(path string) bool { return slices.Contains(exampleEndings, filepath.Ext(path)) }

// canHide reports whether a real path is a visible file that no flag names. A password manager
// may serve a .env through a named pipe.
func (p *planner) canHide(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type()&^fs.ModeNamedPipe == 0 && !p.hides(path) && !p.isNamed(path)
}

// hideDotenv shows no more of a tracked file than git has. That it is tracked proves nothing,
// since an earlier command can have added its cover to the index.
func (p *planner) hideDotenv(path string, c git.Checkout, blob git.Blob) {
	if p.hides(path) {
		return // A link has led to it already.
	}
	shown := "# fetchgate hides this file; to show it, add --read " + safetext.Line(safetext.ShellWord(path)) + "\n"
	if blob == "" {
		p.work.scope.Untracked = append(p.work.scope.Untracked, path)
	} else {
		if content, err := file.Read(path, maxDotenvMiB); err == nil && blob.Is(content) {
			return
		}
		if content, err := c.Content(blob, maxDotenvMiB<<20); err == nil {
			shown = string(content)
		}
	}
	p.cover(path, shown)
	p.work.Hidden = append(p.work.Hidden, path)
}

// cover shows other content in the place of a file, which then cannot be moved out from under it.
func (p *planner) cover(path, content string) {
	p.mounts[path] = Mount{Path: path, Kind: Cover, Content: content}
	p.pin(wayTo(path))
}
