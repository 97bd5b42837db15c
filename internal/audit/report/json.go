package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/fetchgate/fetchgate/internal/audit"
)

// A jsonList prints one more member of an object.
type jsonList func(io.Writer) error

// listOf encodes an item at a time, since the whole could be many times the size of its data.
func listOf[T any](key string, items []T) jsonList {
	return func(w io.Writer) error {
		fmt.Fprintf(w, ",\n  %q: [", key)
		before, end := "", "]"
		for _, item := range items {
			text, err := json.Marshal(item)
			if err != nil {
				return err
			}
			fmt.Fprintf(w, "%s\n    %s", before, safeJSON(text))
			before, end = ",", "\n  ]"
		}
		_, err := io.WriteString(w, end)
		return err
	}
}

// printJSON prints one object: the fields of head, which has no text from a log, and then lists.
func printJSON[T any](w io.Writer, head T, lists ...jsonList) error {
	text, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%s", bytes.TrimSuffix(text, []byte("\n}")))
	for _, list := range lists {
		if err := list(w); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, "\n}\n")
	return err
}

// safeJSON respells what a terminal or GitHub's runner would obey.
func safeJSON(text []byte) []byte {
	return bytes.ReplaceAll(audit.EscapeJSON(text), []byte("##["), []byte(`##\u005b`))
}
