package git

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxConfigMiB bounds a file of settings.
const MaxConfigMiB = 4

// A Setting is one line of git's configuration. In its key, only the subsection has capitals.
type Setting struct {
	Key   string
	Value string
}

// A Config is a list of settings, of which the later ones win.
type Config []Setting

// ParseConfig has git read the text of one file. It follows no include.
func ParseConfig(text []byte) (Config, error) {
	if len(text) == 0 {
		return nil, nil
	}
	output, err := call{input: text}.run("config", "--file", "-", "--no-includes", "--list", "-z")
	var config Config
	for _, record := range records(output) {
		config = append(config, parseSetting(record))
	}
	return config, err
}

func parseSetting(record string) Setting {
	key, value, hasValue := strings.Cut(record, "\n")
	if !hasValue {
		value = "true"
	}
	return Setting{Key: key, Value: value}
}

// parts splits a key. The subsection keeps the dot before it, since an empty one is not none.
func (s Setting) parts() (section, subsection, name string) {
	first, last := strings.Index(s.Key, "."), strings.LastIndex(s.Key, ".")
	if first < 0 {
		return "", "", s.Key
	}
	return s.Key[:first], s.Key[first:last], s.Key[last+1:]
}

// Form returns the key with a star for its subsection, as in remote.*.url.
func (s Setting) Form() string {
	section, subsection, name := s.parts()
	if subsection == "" {
		return s.Key
	}
	return section + ".*." + name
}

var (
	subsectionEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	valueEscapes      = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// Text returns a file from which git reads the same settings.
func (c Config) Text() string {
	var text strings.Builder
	var current string
	for _, s := range c {
		section, subsection, name := s.parts()
		if section == "" {
			continue // git lists a key that precedes every section, but cannot look it up.
		}
		header := "[" + section + "]\n"
		if subsection != "" {
			header = "[" + section + ` "` + subsectionEscapes.Replace(subsection[1:]) + "\"]\n"
		}
		if header != current {
			text.WriteString(header)
			current = header
		}
		fmt.Fprintf(&text, "\t%s = \"%s\"\n", name, valueEscapes.Replace(s.Value))
	}
	return text.String()
}

// Get returns a key's value, or "".
func (c Config) Get(key string) string {
	for _, s := range slices.Backward(c) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// IsOn reports whether a key is set to true.
func (c Config) IsOn(key string) bool { return !isOff(c.Get(key)) }

func isOff(value string) bool {
	return slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

// Includes returns each file that a config in folder includes, under whatever condition.
func (c Config) Includes(folder string) (paths []string) {
	for _, s := range c {
		if form := s.Form(); s.Value != "" && (form == "include.path" || form == "includeif.*.path") {
			paths = append(paths, PathFrom(folder, ExpandHome(s.Value)))
		}
	}
	return paths
}

// ExpandHome reads a setting's leading ~/ as git does.
func ExpandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return os.Getenv("HOME") + "/" + rest
	}
	return path
}

// PathFrom returns a path that may be relative to folder. It cleans nothing, since what
// a .. means depends on the links before it.
func PathFrom(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return folder + "/" + path
}

// Set gives a key one value in a file, under git's own lock.
func Set(path string, s Setting) error {
	_, err := call{}.run("config", "--file", path, "--replace-all", "--", s.Key, s.Value)
	return err
}

// Unset removes a key that a file has.
func Unset(path, key string) error {
	_, err := call{}.run("config", "--file", path, "--unset-all", "--", key)
	return err
}
