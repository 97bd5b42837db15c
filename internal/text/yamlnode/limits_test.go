package yamlnode

import (
	"strings"
	"testing"
)

func TestTooManyItemsAreRefusedBeforeParsing(t *testing.T) {
	many := func(s string) string { return strings.Repeat(s, MaxItems+1) }
	for name, text := range map[string]string{
		"flow list":           "[" + many("a,") + "]",
		"flow mapping":        "{" + many("a,") + "}",
		"block list":          many("-\n"),
		"block mapping":       many("a:\n"),
		"explicit keys":       many("?\n"),
		"other line ends":     "#\u2028" + many("-\u2028"),
		"after # in a string": `[" #",` + many("a,") + "]",
		"after # in a word":   "[a#," + many("a,") + "]",
		"UTF-16":              "\xff\xfe" + many("-\x00\n\x00"),
	} {
		_, _, err := Parse("f.yml", []byte(text))
		if err == nil || !strings.Contains(err.Error(), "more than 1,000,000 items") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestItemsAreCountedAsThePolicyCountsThem(t *testing.T) {
	for text, items := range map[string]int{
		"- a-b.test # one, two: [three]\n":                             1,
		"- {host: a.test, ports: [443, 8443], methods: [GET, HEAD]}\n": 8,
		"- url: https://a.test/?q\n  ports:\n  - 1\n":                  4,
	} {
		full := strings.Repeat(text, MaxItems/items)
		if err := checkItems("f.yml", []byte(full)); err != nil {
			t.Errorf("%q at the limit: %v", text, err)
		}
		if checkItems("f.yml", []byte(full+text)) == nil {
			t.Errorf("%q past the limit was accepted", text)
		}
	}
}

func TestSecondMarkCannotHideItemsInAnotherEncoding(t *testing.T) {
	root, _, err := Parse("f.yml", []byte("\uFEFF\xff\xfe-\x00\n\x00"))
	if err == nil || !strings.Contains(err.Error(), "f.yml:1: not valid YAML") {
		t.Errorf("got %v, %v", root, err)
	}
}

func TestBangIsFoundInUTF16(t *testing.T) {
	data := []byte("\xff\xfe-\x00 \x00!\x00 \x00a\x00")
	root, _, err := Parse("f.yml", data)
	if err != nil || !FindBangs(data).Starts(root.Content[0]) {
		t.Errorf("the ! was not found: %v", err)
	}
}

func TestDamagedUTF16IsNotReadAsAShorterFile(t *testing.T) {
	const whole = "\xff\xfea\x00:\x00\n\x00#\x00"
	for name, tail := range map[string]string{"half a character": "b", "half a surrogate pair": "\x00\xd8b\x00"} {
		_, _, err := Parse("f.yml", []byte(whole+tail))
		if err == nil || !strings.Contains(err.Error(), "f.yml:2: a character of this UTF-16 text is damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, _, err := Parse("f.yml", []byte("a: \uFFFD")); err != nil {
		t.Errorf("UTF-8 may hold the replacement character: %v", err)
	}
}
