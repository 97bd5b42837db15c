package yamlnode

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// A Finder looks keys up as Ruby's Psych does: the last duplicate wins, and <<
// merges. It remembers shared mappings, so aliases cannot multiply the work.
// The zero value is ready.
type Finder struct {
	shared map[question]*yaml.Node
}

type question struct {
	node *yaml.Node
	key  string
	fold bool
}

// Get returns the value of key in a mapping, or nil. A key in another letter
// case counts if the exact one is missing.
func (f *Finder) Get(mapping *yaml.Node, key string) *yaml.Node {
	if mapping = Resolve(mapping); mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	if v := f.find(question{mapping, key, false}); v != nil {
		return v
	}
	return f.find(question{mapping, key, true})
}

func (f *Finder) find(q question) *yaml.Node {
	if q.node = Resolve(q.node); q.node.Anchor == "" {
		return f.scan(q)
	}
	if v, ok := f.shared[q]; ok {
		return v
	}
	if f.shared == nil {
		f.shared = map[question]*yaml.Node{}
	}
	f.shared[q] = nil // ends a cycle
	f.shared[q] = f.scan(q)
	return f.shared[q]
}

func (f *Finder) scan(q question) *yaml.Node {
	content := q.node.Content
	if q.node.Kind == yaml.SequenceNode { // of mappings to merge; the first wins
		for _, item := range content {
			if v := f.find(question{item, q.key, q.fold}); v != nil {
				return v
			}
		}
		return nil
	}
	for i := len(content) - 2; i >= 0; i -= 2 {
		key, value := Text(content[i]), content[i+1]
		if key == q.key || q.fold && strings.EqualFold(key, q.key) {
			return Resolve(value)
		}
		if key == "<<" {
			if v := f.find(question{value, q.key, q.fold}); v != nil {
				return v
			}
		}
	}
	return nil
}
