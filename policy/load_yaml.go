package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// A yamlFile walks one YAML file strictly. yaml.v3's own decoding drops null items
// and, in custom types, unknown keys: either would widen a policy.
type yamlFile struct {
	*loader
	name  string
	bangs yamlnode.Bangs
}

func (f yamlFile) place(n *yaml.Node) string {
	if n == nil {
		return f.name + ":1"
	}
	return fmt.Sprintf("%s:%d", f.name, n.Line)
}

func (f yamlFile) errorf(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %w", f.place(n), fmt.Errorf(format, args...))
}

func (f yamlFile) warnf(n *yaml.Node, format string, args ...any) {
	f.warn("%s: %s", f.place(n), fmt.Sprintf(format, args...))
}

// pairs calls each for every key of a mapping, and rejects a repeated key.
func (f yamlFile) pairs(n *yaml.Node, what string, each func(key, value *yaml.Node) error) error {
	m := yamlnode.Resolve(n)
	if m.Kind != yaml.MappingNode {
		return f.errorf(n, "%s must be a mapping of keys to values", what)
	}
	if err := f.spend(len(m.Content) / 2); err != nil {
		return f.errorf(n, "%w", err)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(m.Content, 2) {
		name := strings.ToLower(yamlnode.Text(pair[0]))
		if line, dup := seen[name]; dup {
			return hint.Add(f.errorf(pair[0], "duplicate key %q, first on line %d", name, line),
				"merge the two")
		}
		seen[name] = pair[0].Line
		if err := each(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// fields returns the values of a mapping that may have only the known keys.
func (f yamlFile) fields(n *yaml.Node, what string, known ...string) (map[string]*yaml.Node, error) {
	values := map[string]*yaml.Node{}
	return values, f.pairs(n, what, func(key, value *yaml.Node) error {
		name := strings.ToLower(yamlnode.Text(key))
		if !slices.Contains(known, name) {
			if strings.Contains(name, "\u00a0") {
				return hint.Add(f.errorf(key, "a key has a non-breaking space"),
					"type the line again with plain spaces")
			}
			return hint.Addf(f.errorf(key, "unknown key %q in %s", yamlnode.Text(key), what),
				"the keys are %s", strings.Join(known, ", "))
		}
		values[name] = value
		return nil
	})
}

// items calls each for every item of a list. A missing or null list is empty.
func (f yamlFile) items(n *yaml.Node, what string, each func(*yaml.Node) error) error {
	if yamlnode.IsNull(n) {
		return nil
	}
	list := yamlnode.Resolve(n)
	if list.Kind != yaml.SequenceNode {
		return hint.Add(f.errorf(n, "%s must be a list", what),
			"write [a, b], or one \"- \" line for each item")
	}
	if err := f.spend(len(list.Content)); err != nil {
		return f.errorf(n, "%w", err)
	}
	for _, item := range list.Content {
		if yamlnode.IsNull(item) {
			return hint.Add(f.errorf(item, "an item of %s is empty", what), "fill it in or remove it")
		}
		if err := each(item); err != nil {
			return err
		}
	}
	return nil
}

// scalar parses a single value from the text that was typed.
func scalar[T any](f yamlFile, n *yaml.Node, what string, parse func(string) (T, error)) (value T, err error) {
	text := yamlnode.Text(n)
	if text == "" {
		return value, hint.Add(f.errorf(n, "%s must be a single value that is not empty", what),
			"quote a value that has [, { or \": \" in it")
	}
	if len(text) > maxValueBytes {
		return value, f.errorf(n, "%s is longer than 64 KiB: %.40q...", what, text)
	}
	if err := f.text.Spend(text); err != nil {
		return value, f.errorf(n, "%w", err)
	}
	if v := yamlnode.Resolve(n); !strings.HasPrefix(v.Tag, "!!") || v.Style&yaml.TaggedStyle == 0 && f.bangs.Starts(v) {
		return value, hint.Add(f.errorf(n, "%s starts with !, which makes a YAML tag", what),
			"remove it; exceptions belong under deny")
	}
	if value, err = parse(text); err != nil {
		return value, f.errorf(n, "%w", err)
	}
	return value, nil
}

func verbatim(s string) (string, error) { return s, nil }

// A longValue is parsed once, however many aliases repeat it, because compiling
// a path takes many times its length in memory.
type longValue struct {
	list string
	node *yaml.Node
}

const longValueBytes = 64

// scalars parses a list that may be missing but not empty, since a reader
// could take an empty one for "any" or for "none".
func scalars[T any](f yamlFile, n *yaml.Node, what string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	err := f.items(n, what, func(item *yaml.Node) error {
		key := longValue{what, yamlnode.Resolve(item)}
		if v, ok := f.parsed[key].(T); ok {
			values = append(values, v)
			return nil
		}
		v, err := scalar(f, item, "an item of "+what, parse)
		values = append(values, v)
		if len(key.node.Value) > longValueBytes {
			f.parsed[key] = v
		}
		return err
	})
	if err == nil && n != nil && len(values) == 0 {
		err = hint.Add(f.errorf(n, "%s is empty", what), "list at least one value, or remove the key")
	}
	return values, err
}

// beside returns the path of a file that this one names.
func (f yamlFile) beside(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(f.name), name)
}
