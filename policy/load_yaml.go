package policy

import (
	"fmt"
	"path/filepath"
	"regexp"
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

// position returns file:line. A node that is missing counts as line 1.
func (f yamlFile) position(n *yaml.Node) string {
	if n == nil {
		return f.name + ":1"
	}
	return fmt.Sprintf("%s:%d", f.name, n.Line)
}

func (f yamlFile) errorf(n *yaml.Node, format string, args ...any) error {
	return f.wrap(n, fmt.Errorf(format, args...))
}

// wrap puts the position of n before err, which may be nil.
func (f yamlFile) wrap(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.position(n), err)
}

func (f yamlFile) warnf(n *yaml.Node, format string, args ...any) {
	f.warn("%s: %s", f.position(n), fmt.Sprintf(format, args...))
}

// pairs calls each for every key of a mapping, and rejects a repeated key.
func (f yamlFile) pairs(n *yaml.Node, what string, each func(key, value *yaml.Node) error) error {
	m := yamlnode.Resolve(n)
	if m.Kind != yaml.MappingNode {
		return f.errorf(n, "%s must be a mapping of keys to values", what)
	}
	if err := f.spend(len(m.Content) / 2); err != nil {
		return f.wrap(n, err)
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
		return f.wrap(n, err)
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

// scalarText returns a single value as it was typed.
func (f yamlFile) scalarText(n *yaml.Node, what string) (string, error) {
	text := yamlnode.Text(n)
	if text == "" {
		return "", hint.Add(f.errorf(n, "%s must be a single value that is not empty", what),
			"quote a value that has [, { or \": \" in it")
	}
	if len(text) > maxValueBytes {
		return "", f.errorf(n, "%s is longer than 64 KiB: %.40q...", what, text)
	}
	if err := f.text.Spend(text); err != nil {
		return "", f.wrap(n, err)
	}
	value := yamlnode.Resolve(n)
	hasBareTag := value.Style&yaml.TaggedStyle == 0 && f.bangs.Starts(value)
	if hasBareTag || !strings.HasPrefix(value.Tag, "!!") {
		return "", hint.Add(f.errorf(n, "%s starts with !, which makes a YAML tag", what),
			"remove it; exceptions belong under deny")
	}
	return text, nil
}

// A parser turns the text of one value into a T. Its errors have no position yet.
type parser[T any] func(text string) (T, error)

// scalar parses a single value.
func scalar[T any](f yamlFile, n *yaml.Node, what string, parse parser[T]) (value T, err error) {
	text, err := f.scalarText(n, what)
	if err != nil {
		return value, err
	}
	value, err = parse(text)
	return value, f.wrap(n, err)
}

// optional is scalar for a key that may be missing, in which case it returns fallback.
func optional[T any](f yamlFile, n *yaml.Node, what string, parse parser[T], fallback T) (T, error) {
	if n == nil {
		return fallback, nil
	}
	return scalar(f, n, what, parse)
}

// listOf reads a list that may be missing but not empty, since a reader
// could take an empty one for "any" or for "none".
func listOf[T any](f yamlFile, n *yaml.Node, what string, read func(*yaml.Node) (T, error)) ([]T, error) {
	var values []T
	err := f.items(n, what, func(item *yaml.Node) error {
		value, err := read(item)
		values = append(values, value)
		return err
	})
	if err == nil && n != nil && len(values) == 0 {
		err = hint.Add(f.errorf(n, "%s is empty", what), "list at least one value, or remove the key")
	}
	return values, err
}

// scalars parses a list of single values.
func scalars[T any](f yamlFile, n *yaml.Node, what string, parse parser[T]) ([]T, error) {
	return listOf(f, n, what, func(item *yaml.Node) (T, error) {
		return scalar(f, item, "an item of "+what, parse)
	})
}

// A longValue is an item of more than longValueBytes, in the lists with one name.
type longValue struct {
	list string
	node *yaml.Node
}

const longValueBytes = 64

// regexps is scalars for patterns. A long one is compiled once, however many aliases
// repeat it, because that takes many times its length in memory.
func (f yamlFile) regexps(n *yaml.Node, what string, parse parser[*regexp.Regexp]) ([]*regexp.Regexp, error) {
	return listOf(f, n, what, func(item *yaml.Node) (*regexp.Regexp, error) {
		key := longValue{what, yamlnode.Resolve(item)}
		if compiled := f.compiled[key]; compiled != nil {
			return compiled, nil
		}
		compiled, err := scalar(f, item, "an item of "+what, parse)
		if len(key.node.Value) > longValueBytes {
			f.compiled[key] = compiled
		}
		return compiled, err
	})
}

// resolvePath returns the path of a file that this one names.
func (f yamlFile) resolvePath(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(f.name), name)
}
