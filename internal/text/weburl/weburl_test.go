package weburl

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const page URL = "https://a.test/dir/page?q=1/2"

func keyOf(t *testing.T, link string) Key {
	t.Helper()
	url, ok := page.Resolve(link)
	if !ok {
		t.Fatalf("%q was refused", link)
	}
	return url.Key()
}

func TestSameURL(t *testing.T) {
	for _, pair := range [][2]string{
		{"../x/./y", "https://a.test/x/y"},
		{"/x#one", "/x#two"},
		{"/x #one", "/x%20"},
		{"http://a.test/x", "https://a.test/x"},
		{"HTTPS://A.Test/x", "https://a.test/x"},
		{"https://a.test:443/x", "http://a.test:80/x"},
		{"https://a.test./x", "https://a.test/x"},
		{"https://a.test", "https://a.test/"},
		{"/x?", "/x"},
		{"/%7e%41?%62=%2d", "/~A?b=-"},
		{"/a%2fb", "/a%2Fb"},
		{"/é?é", "/%c3%a9?%C3%A9"},
		{"/\xe9 a?\xe9\xc3\xa9", "/%E9%20a?%E9%C3%A9"},
		{"/a|b?c[]=^", "/a%7Cb?c%5B%5D=%5E"},
		{"//bücher.test/", "//xn--bcher-kva.test/"},
	} {
		if keyOf(t, pair[0]) != keyOf(t, pair[1]) {
			t.Errorf("%q and %q differ", pair[0], pair[1])
		}
	}
}

func TestDifferentURLs(t *testing.T) {
	seen := map[Key]string{}
	for _, link := range []string{
		"/x", "/X", "/x/", "/x//", "/x/index.html", "/x;a", "/x%3Ba", "/x%20", "/x%00",
		"//www.a.test/x", "//a.test:80/x", "//a.test:8443/x", "/x/y", "/x%2Fy", "/x%252Fy",
		"/x?a", "/x%3Fa", "/x?a=", "/x?A", "/x??", "/x?a=1&b=2", "/x?b=2&a=1", "/x?a=1%26b=2",
		"/x?a%3D1&b=2", "/x?a=1&b=2&", "/x?a+b", "/x?a%20b", "/x?a%2Bb", "/x?utm_source=a",
		"/x%23a", "/%2578",
	} {
		key := keyOf(t, link)
		if other, found := seen[key]; found {
			t.Errorf("%q and %q are the same", link, other)
		}
		seen[key] = link
	}
}

func TestRefusedLinks(t *testing.T) {
	for _, link := range []string{
		"mailto:a@a.test", "javascript:x", "ftp://a.test/", "//user@a.test/", "//:word@a.test/",
		"https://", "//./", "//a.test../", "//a.test:65536/", "//a b/", "//1.2.3.256/",
		"/" + strings.Repeat("a", MaxBytes-1),
		"/" + strings.Repeat("é", MaxBytes/4),
		strings.Repeat("./", MaxBytes),
	} {
		if url, ok := page.Resolve(link); ok || url != "" {
			t.Errorf("%.40q gave %.40q", link, url)
		}
	}
	for _, text := range []string{"", "/x", "//a.test/", "a.test"} {
		if url, ok := Parse(text); ok {
			t.Errorf("Parse(%q) gave %q", text, url)
		}
	}
}

func TestParts(t *testing.T) {
	url, _ := Parse("http://[::1]:8080?a=/b#c")
	if url.Authority() != "[::1]:8080" || url.RequestURI() != "/?a=/b" {
		t.Errorf("got %q and %q", url.Authority(), url.RequestURI())
	}
}

// comparePaths reports whether the fast path took the link.
func comparePaths(t *testing.T, base URL, link string) bool {
	fast, isPlain := base.resolvePlain(link)
	if !isPlain {
		return false
	}
	if slow, _ := base.resolveAny(link); slow != fast {
		t.Fatalf("%q on %q: the fast path gave %q, and the slow one %q", link, base, fast, slow)
	}
	return true
}

func TestFastPathAgreesWithSlowPath(t *testing.T) {
	starts := []string{"", "/", "//", "https://", "http://", "https://a.test/"}
	pieces := strings.Fields(`a b.test / / . .. %2e %2E % ? = : @ ' \ - 1 0x xn-- A é ; | &`)
	random := rand.New(rand.NewPCG(1, 2))
	taken := 0
	for range 50_000 {
		link := starts[random.IntN(len(starts))]
		for range random.IntN(6) {
			link += pieces[random.IntN(len(pieces))]
		}
		for _, base := range []URL{"", page} {
			if comparePaths(t, base, link) {
				taken++
			}
		}
	}
	if taken < 10_000 {
		t.Errorf("the fast path took only %d links", taken)
	}
}

func FuzzResolve(f *testing.F) {
	for _, link := range []string{"/a?b", "a/b", "?a", "//b.test", "http://b.test/%41", "../é"} {
		f.Add(string(page), link)
	}
	f.Fuzz(func(t *testing.T, address, link string) {
		base, _ := Parse(address)
		comparePaths(t, base, link)
		url, ok := base.Resolve(link)
		if !ok {
			return
		}
		if again, ok := Parse(string(url)); !ok || again.Key() != url.Key() {
			t.Fatalf("%q on %q gave %q, which is read as %q", link, base, url, again)
		}
	})
}
