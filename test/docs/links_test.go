package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)|(?m)^\[[^]]+\]: +(\S+)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinks(t *testing.T) {
	all := pages(t)
	anchors := map[string]bool{}
	for _, p := range all {
		for _, m := range heading.FindAllStringSubmatch(p.prose, -1) {
			// As GitHub spells them, which numbers a heading that repeats.
			first := p.path + "#" + strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
			anchor := first
			for n := 1; anchors[anchor]; n++ {
				anchor = fmt.Sprint(first, "-", n)
			}
			anchors[anchor] = true
		}
	}
	checked := 0
	for _, p := range all {
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, ""), -1) {
			target := m[1] + m[2]
			if strings.Contains(target, "://") {
				continue
			}
			checked++
			name, anchor, anchored := strings.Cut(target, "#")
			path := p.path
			if name != "" {
				path = filepath.Join(filepath.Dir(p.path), name)
			}
			if _, err := os.Stat(path); err != nil || anchored && !anchors[path+"#"+anchor] {
				t.Errorf("%s: the link to %s is broken", p.path, target)
			}
		}
	}
	if checked == 0 {
		t.Error("no link was found")
	}
}
