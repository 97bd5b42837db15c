package policy

import (
	"fmt"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// A yamlFile walks one YAML file strictly. yaml.v3's own decoding drops null items
// and, in custom types, unknown keys: either would widen a policy.
//
// It keeps the first mistake in err, which whoever opened it must check. From then on,
// it reads every value as missing, so nothing more is parsed, opened or added.
type yamlFile struct {
	*loader
	yamlnode.Finder
	name           string
	isBuiltIn      bool // The user cannot open it, so its lines are not named.
	root           *yaml.Node
	secondDocument int // its line, or 0
	bangs          yamlnode.Bangs
	err            error
}

// open parses a YAML file, and makes it part of the policy's hash. That is of the bytes as
// they were saved, with any byte order mark, since stored logs name a policy by it.
func (l *loader) open(name string, limitMiB int) *yamlFile {
	data, err := file.Read(name, limitMiB)
	if err != nil {
		return &yamlFile{loader: l, err: err}
	}
	l.policy.files = append(l.policy.files, name)
	fmt.Fprintf(l.digest, "%d\n%s", len(data), data)
	f := &yamlFile{loader: l, name: name, bangs: yamlnode.FindBangs(data)}
	f.root, f.secondDocument, f.err = yamlnode.Parse(name, data)
	return f
}

// position returns file:line. A node that is missing counts as line 1.
func (f *yamlFile) position(n *yaml.Node) string {
	if f.isBuiltIn {
		return f.name
	}
	if n == nil {
		return f.name + ":1"
	}
	return fmt.Sprintf("%s:%d", f.name, n.Line)
}

// check keeps err, which may be nil, as a mistake at n. It reports whether there has been none yet.
func (f *yamlFile) check(n *yaml.Node, err error) bool {
	if f.err == nil && err != nil {
		f.err = fmt.Errorf("%s: %w", f.position(n), err)
	}
	return f.err == nil
}

// reject keeps a mistake at n, along with how to mend it.
func (f *yamlFile) reject(n *yaml.Node, cause, advice string) { f.check(n, hint.New(cause, advice)) }

func (f *yamlFile) warnf(n *yaml.Node, format string, args ...any) {
	f.warn("%s: %s", f.position(n), fmt.Sprintf(format, args...))
}

// pairs yields the keys and values of a mapping, which may be missing. It rejects a repeated key.
func (f *yamlFile) pairs(n *yaml.Node, what string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil {
			return
		}
		mapping := yamlnode.Resolve(n)
		if mapping.Kind != yaml.MappingNode {
			f.check(n, fmt.Errorf("%s must be a mapping of keys to values", what))
		}
		f.check(n, f.spend(len(mapping.Content)/2))
		seen := map[string]int{}
		for pair := range slices.Chunk(mapping.Content, 2) {
			name := strings.ToLower(yamlnode.Text(pair[0]))
			if line, dup := seen[name]; dup {
				f.reject(pair[0], fmt.Sprintf("duplicate key %q, first on line %d", name, line), "merge the two")
			}
			seen[name] = pair[0].Line
			if f.err != nil || !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// fields returns the values of a mapping that may have only the known keys.
func (f *yamlFile) fields(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	for key, value := range f.pairs(n, what) {
		switch name := strings.ToLower(yamlnode.Text(key)); {
		case slices.Contains(known, name):
			values[name] = value
		case strings.Contains(name, "\u00a0"):
			f.reject(key, "a key has a non-breaking space", "type the line again with plain spaces")
		default:
			f.reject(key, fmt.Sprintf("unknown key %q in %s", yamlnode.Text(key), what),
				"the keys are "+strings.Join(known, ", "))
		}
	}
	return values
}

// items yields the items of a list. A missing or null list is empty.
func (f *yamlFile) items(n *yaml.Node, what string) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		if yamlnode.IsNull(n) {
			return
		}
		list := yamlnode.Resolve(n)
		if list.Kind != yaml.SequenceNode {
			f.reject(n, what+" must be a list", `write [a, b], or one "- " line for each item`)
		}
		f.check(n, f.spend(len(list.Content)))
		for _, item := range list.Content {
			if yamlnode.IsNull(item) {
				f.reject(item, "an item of "+what+" is empty", "fill it in or remove it")
			}
			if f.err != nil || !yield(item) {
				return
			}
		}
	}
}

// someItems is items for a list that may be missing but not empty, since a reader
// could take an empty one for "any" or for "none".
func (f *yamlFile) someItems(n *yaml.Node, what string) iter.Seq[*yaml.Node] {
	list := yamlnode.Resolve(n)
	if list != nil && (yamlnode.IsNull(list) || list.Kind == yaml.SequenceNode && len(list.Content) == 0) {
		f.reject(n, what+" is empty", "list at least one value, or remove the key")
	}
	return f.items(n, what)
}

// foreignList returns the list under a top-level key, in a file that is another program's.
func (f *yamlFile) foreignList(key, advice string) (list *yaml.Node, ok bool) {
	list = f.Get(f.root, key)
	if list == nil || list.Kind != yaml.SequenceNode && !yamlnode.IsNull(list) {
		f.reject(list, "there is no list named "+key, advice)
	}
	return list, f.err == nil
}

// scalarText returns a single value as it was typed, or "" if it is missing.
func (f *yamlFile) scalarText(n *yaml.Node, what string) string {
	if n == nil {
		return ""
	}
	value := yamlnode.Resolve(n)
	text := yamlnode.Text(value)
	if text == "" {
		f.reject(n, what+" must be a single value that is not empty", `quote a value that has [, { or ": " in it`)
	}
	if len(text) > maxValueBytes {
		start := fmt.Sprintf("%.40q...", text)
		f.check(n, fmt.Errorf("%s is longer than 64 KiB: %s", what, start))
	}
	f.check(n, f.text.Spend(text))
	hasBareTag := value.Style&yaml.TaggedStyle == 0 && f.bangs.Starts(value)
	if hasBareTag || !strings.HasPrefix(value.Tag, "!!") {
		f.reject(n, what+" starts with !, which makes a YAML tag", "remove it; exceptions belong under deny")
	}
	if f.err != nil {
		return ""
	}
	return text
}

// A parser turns the text of one value into a T. Its errors have no position yet.
type parser[T any] func(text string) (T, error)

// scalar parses a single value. It returns the zero value for one that is missing.
func scalar[T any](f *yamlFile, n *yaml.Node, what string, parse parser[T]) (value T) {
	if text := f.scalarText(n, what); text != "" {
		var err error
		value, err = parse(text)
		f.check(n, err)
	}
	return value
}

// scalars parses a list of single values.
func scalars[T any](f *yamlFile, n *yaml.Node, what string, parse parser[T]) (values []T) {
	for item := range f.someItems(n, what) {
		values = append(values, scalar(f, item, "an item of "+what, parse))
	}
	return values
}

// A longValue is an item of more than longValueBytes, in the lists with one name.
type longValue struct {
	list string
	node *yaml.Node
}

const longValueBytes = 64

// regexps is scalars for patterns. A long one is compiled once, however many aliases
// repeat it, because that takes many times its length in memory.
func (f *yamlFile) regexps(n *yaml.Node, what string, parse parser[*regexp.Regexp]) (list regexps) {
	for item := range f.someItems(n, what) {
		key := longValue{what, yamlnode.Resolve(item)}
		compiled := f.compiled[key]
		if compiled == nil {
			compiled = scalar(f, item, "an item of "+what, parse)
		}
		if len(key.node.Value) > longValueBytes {
			f.compiled[key] = compiled
		}
		list = append(list, compiled)
	}
	return list
}

// resolvePath returns the path of a file that this one names.
func (f *yamlFile) resolvePath(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(f.name), name)
}
