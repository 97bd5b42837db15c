package trust

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
)

const maxSettingsMiB = 1

// settingLine fits INI, TOML, npmrc, wgetrc and curlrc files, as far as a path needs.
var settingLine = regexp.MustCompile(
	`^-*([\w.\[\]-]+)(?:\s*[=:]\s*|\s+)(?:"([^"]*)"|'([^']*)'|(.*?)(?:\s+[#;].*)?$)`)

// settings returns a file's values for any of keys. A key in a section is "section.key".
// Keys are in lower case, with no hyphens or underscores, which wget ignores.
func settings(path string, keys ...string) []string {
	if !isRegular(path) {
		return nil
	}
	text, err := file.ReadThroughLinks(path, maxSettingsMiB)
	if err != nil {
		return nil // The client will say what is wrong with its own settings.
	}
	plain := strings.NewReplacer("-", "", "_", "")
	var values []string
	section := ""
	for line := range strings.Lines(string(file.DecodeBytes(text))) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			name, _, _ := strings.Cut(header, "]")
			section = strings.TrimSpace(name) + "."
			continue
		}
		match := settingLine.FindStringSubmatch(line)
		if match != nil && slices.Contains(keys, plain.Replace(strings.ToLower(section+match[1]))) {
			values = append(values, match[2]+match[3]+match[4])
		}
	}
	return values
}

// configured returns the file of roots that is named by the first of files to name one, or "".
func (t *Installation) configured(files []string, keys ...string) string {
	for _, file := range files {
		for _, value := range slices.Backward(settings(t.expand(file), keys...)) {
			if path := t.expand(value); isRegular(path) {
				return path
			}
		}
	}
	return ""
}

// expand replaces variables and a leading ~.
func (t *Installation) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = "$HOME/" + rest
	}
	return os.Expand(path, t.getenv)
}

// isRegular keeps a pipe that a project's settings name from blocking the start.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// upwards returns name in the working folder and in each folder above it.
func upwards(name string) []string {
	dir, err := os.Getwd()
	if err != nil {
		return nil
	}
	paths := []string{filepath.Join(dir, name)}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// installedAt returns the folder above a program's bin folder, or "".
func installedAt(program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		return ""
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(path))
}
