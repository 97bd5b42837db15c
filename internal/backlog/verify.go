package backlog

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// extends reports whether f loads as old with exactly the added entries at the
// end of its list.
func (f *File) extends(old *File, added []*Proposal) bool {
	kept := len(old.list.Content)
	if len(f.list.Content) != kept+len(added) || !slices.EqualFunc(f.list.Content[kept:], added, holds) {
		return false
	}
	var same func(a, b *yaml.Node) bool
	same = func(a, b *yaml.Node) bool {
		if a == f.list && b == old.list {
			return slices.EqualFunc(a.Content[:kept], b.Content, same)
		}
		return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
	}
	return same(f.root, old.root)
}

func holds(item *yaml.Node, p *Proposal) bool {
	var want []string
	for _, f := range p.fields() {
		want = append(want, f.key, f.value)
	}
	return slices.EqualFunc(item.Content, want, func(n *yaml.Node, text string) bool { return n.Tag == "!!str" && n.Value == text })
}
