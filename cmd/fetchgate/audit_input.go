package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// logsAt returns the *.jsonl files of a folder, or else name itself.
func logsAt(name string) ([]string, error) {
	if name == "-" || !isFolder(name) {
		return []string{name}, nil
	}
	files, err := safepath.ReadDir(name)
	if err != nil {
		return nil, err
	}
	var logs []string
	for _, file := range files {
		path := filepath.Join(name, file.Name())
		if strings.EqualFold(filepath.Ext(path), ".jsonl") && !isFolder(path) {
			logs = append(logs, path)
		}
	}
	if len(logs) == 0 {
		return nil, hint.Add(fmt.Errorf("%s: the folder has no *.jsonl file", name), "name each log")
	}
	return logs, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
