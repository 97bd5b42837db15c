package extract

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestTokensAreThoseOfThePlainTokenizer(t *testing.T) {
	t.Parallel()
	parts := []string{
		"<", ">", "/", "</", "/>", " ", "\n", "\f", "=", `"`, "some text", "<a", "<A href='>'>", "</P >", "<É>",
		"<script>", "</script>", "<Title>", "</title>", "<plaintext>", "<!--", "-->", "<![CDATA[", "]]>", "<?",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var page, got, want strings.Builder
		for range random.IntN(16) {
			page.WriteString(parts[random.IntN(len(parts))])
		}
		for plain := html.NewTokenizer(strings.NewReader(page.String())); ; {
			kind := plain.Next()
			if kind == html.ErrorToken {
				break
			}
			fmt.Fprintf(&want, "\n%v %q", kind, plain.Raw())
			name, _ := plain.TagName()
			want.Write(name)
		}
		for ours := newTokens([]byte(page.String())); ours.next(); {
			fmt.Fprintf(&got, "\n%v %q", ours.kind, ours.raw())
			if ours.isTag() {
				got.Write(ours.name)
			}
		}
		assert.Equal(t, page.String(), got.String(), want.String())
	}
}
