package safetext

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"Café — \"ok\" C:\\x 🪁":     "Café — \"ok\" C:\\x 🪁",
		"a\n::error::b\r\x1b[2J":    `a\n::error::b\r\x1b[2J`,
		"\u009b\u202e\u2028\xff\t.": `\u009b\u202e\u2028\xff\t.`,
		"a ##[error]b":              `a ##\x5berror]b`,
	} {
		if got := Line(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCode(t *testing.T) {
	for text, want := range map[string]string{"@a\n# b": "`@a\\n# b`", "`a`` [b](c)": "``` `a`` [b](c) ```", "a|b": "`a\\x7cb`"} {
		if got := Cell(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
