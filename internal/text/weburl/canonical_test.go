package weburl

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEachKeyHasOneCanonicalForm(t *testing.T) {
	pieces := strings.Fields(`a %61 / %2f %2F ? . %2e % %25 4 %34 é %c3%a9 | %7c ' %27 [ # \`)
	random := rand.New(rand.NewPCG(1, 2))
	forms := map[Key]URL{}
	for range 20_000 {
		text := "http://Origin.test/"
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		url, ok := Parse(text)
		if !ok {
			t.Fatalf("%s does not parse", text)
		}
		form := url.Canonical()
		if again, _ := Parse(string(form)); again != form || form.Key() != url.Key() {
			t.Fatalf("%s became %s, which is another URL", text, form)
		}
		if earlier, known := forms[url.Key()]; known && earlier != form {
			t.Fatalf("%s became %s, but the same URL became %s", text, form, earlier)
		}
		forms[url.Key()] = form
	}
}
