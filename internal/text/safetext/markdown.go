package safetext

import "strings"

// Code makes s a Markdown code span. Escapes would not do: GitHub finds
// mentions, issue numbers and bare URLs after it has removed them.
func Code(s string) string {
	s = Line(s)
	longest, run := 0, 0
	for _, c := range []byte(s) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	if longest > 0 || s == "" {
		s = " " + s + " "
	}
	fence := strings.Repeat("`", longest+1)
	return fence + s + fence
}

// Cell is Code for a table, where renderers disagree on how to escape a pipe.
func Cell(s string) string { return Code(strings.ReplaceAll(s, "|", `\x7c`)) }
