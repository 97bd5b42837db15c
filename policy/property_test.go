package policy_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/fetchgate/fetchgate/policy"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// respell returns a URL for host that some client would take to the same place.
func respell(r *rand.Rand, host string) string {
	var b strings.Builder
	for _, c := range host {
		switch n := r.IntN(30); {
		case n < 8:
			b.WriteRune(unicode.ToUpper(c))
		case n == 8 && c == '.':
			b.WriteRune(pick(r, '。', '．', '｡'))
		case n == 9 && c == 'k':
			b.WriteRune('\u212a')
		case n == 10 && c < 0x7f:
			b.WriteRune(c - '!' + '！')
		case n == 11 && r.IntN(4) == 0:
			b.WriteString(string(c) + pick(r, "\u00ad", "\u200b", "\ufeff", "\t"))
		case n == 12 && r.IntN(4) == 0:
			fmt.Fprintf(&b, "%%%02x", c)
		default:
			b.WriteRune(c)
		}
	}
	return pick(r, "https://", "HTTPS://", "https://", "https://ok.example@") + b.String() + pick(r, "", "", ".") +
		pick(r, "", ":443", ":443", ":0443") + pick(r, "", "/", "?@ok.example", "#@ok.example/", `\@ok.example`)
}

func TestNoSpellingOfADeniedHostIsAllowed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	denying := load(t, "allow: ['*']\ndeny: [kite.example, '*.cdn.example', bücher.example]")
	open := load(t, "allow: ['*']")
	usable := 0
	for range 20_000 {
		url := respell(r, pick(r, "kite.example", "a.b.cdn.example", "bücher.example", "xn--bcher-kva.example"))
		if verdict(denying, url, public) == "allow" {
			t.Fatalf("%+q is allowed", url)
		}
		if verdict(open, url, public) == "allow" {
			usable++
		}
	}
	if usable < 2000 {
		t.Errorf("only %d spellings reach the deny list, so the test proves little", usable)
	}
}

func randomAddr(r *rand.Rand, p netip.Prefix) netip.Addr {
	b := p.Addr().AsSlice()
	for bit := p.Bits(); bit < 8*len(b); bit++ {
		b[bit/8] |= byte(r.IntN(2)) << (7 - bit%8)
	}
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

func TestNoSpellingOfANonPublicAddressIsAllowed(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	p := load(t, "mode: report\nallow: ['*']") // the most that a policy can allow without addresses
	ranges := strings.Fields("0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 168.63.129.16/32 172.16.0.0/12 192.168.0.0/16 " +
		"198.18.0.0/15 224.0.0.0/4 240.0.0.0/4 ::/127 fc00::/7 fe80::/10 ff00::/8 2001:db8::/32")
	for range 3000 {
		addr := randomAddr(r, netip.MustParsePrefix(pick(r, ranges...)))
		answers := []string{addr.String(), addr.StringExpanded()}
		var hosts []string
		if b := addr.AsSlice(); addr.Is4() {
			n := binary.BigEndian.Uint32(b)
			answers = append(answers, "::ffff:"+answers[0], "64:ff9b::"+answers[0], "::"+answers[0], fmt.Sprintf("2002:%x:%x::1", n>>16, n&0xffff))
			hosts = []string{
				answers[0], fmt.Sprint(n), fmt.Sprintf("%#x", n), fmt.Sprintf("0%o", n), fmt.Sprintf("%d.%d", b[0], n&0xffffff),
				fmt.Sprintf("0%o.%#x.%d.%#x", b[0], b[1], b[2], b[3]), fmt.Sprintf("%03d.%03d.%03d.%03d", b[0], b[1], b[2], b[3]),
			}
		}
		for _, answer := range answers {
			hosts = append(hosts, "["+answer+"]")
			if verdict(p, "https://a.example/", pick(r, answer, public+" "+answer, answer+" "+public)) == "allow" {
				t.Fatalf("the answer %s is allowed", answer)
			}
		}
		for _, host := range hosts {
			for _, url := range []string{"https://" + host, respell(r, host)} {
				if verdict(p, url, public) == "allow" {
					t.Fatalf("%+q is allowed", url)
				}
			}
		}
	}
}

func TestAddingADenyEntryNeverAllowsMore(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	hosts := []string{"a.example", "x.a.example", "y.x.a.example", "b.example", "8.8.8.8"}
	patterns := append([]string{"*", "*.a.example", "*.x.a.example"}, hosts...)
	narrowed := 0
	for range 150 {
		text := "mode: " + pick(r, "enforce", "enforce", "report") + "\nallow:\n"
		for range 1 + r.IntN(4) {
			text += fmt.Sprintf("- {host: %q, %s}\n", pick(r, patterns...), pick(r, "", "ports: [443, 8443]", "addresses: [10.0.0.0/8]"))
		}
		text += "deny:\n"
		for before := load(t, text); r.IntN(4) > 0; {
			text += fmt.Sprintf("- %q\n", pick(r, pick(r, patterns...), "10.0.0.0/9", "8.8.0.0/16", "::/0", public))
			after := load(t, text)
			for range 100 {
				url, answer := "https://"+pick(r, hosts...)+pick(r, "", ":8443"), pick(r, public, "10.0.0.1", "10.200.0.1 8.8.4.4", "2606:4700::1")
				switch was, is := verdict(before, url, answer) == "allow", verdict(after, url, answer) == "allow"; {
				case is && !was:
					t.Fatalf("the last line of\n%sallows %s at %s", text, url, answer)
				case was && !is:
					narrowed++
				}
			}
			before = after
		}
	}
	if narrowed < 100 {
		t.Errorf("only %d verdicts changed, so the test proves little", narrowed)
	}
}

// BenchmarkVerdict parses, admits and pins a target under a mix of rules.
func BenchmarkVerdict(b *testing.B) {
	for _, rules := range []int{10, 100_000} {
		b.Run(fmt.Sprint(rules, "_rules"), func(b *testing.B) {
			var allow, deny strings.Builder
			var urls []string
			for i := range rules / 5 {
				fmt.Fprintf(&allow, "- h%d.example\n- '*.w%[1]d.example'\n", i)
				fmt.Fprintf(&deny, "- d%d.example\n- '*.d%[1]d.example'\n- 11.%d.%d.0/24\n", i, i>>8, i&0xff)
				urls = append(urls, fmt.Sprintf("https://h%d.example/", i), fmt.Sprintf("https://a.b.w%d.example/", i))
			}
			file := filepath.Join(b.TempDir(), "p.yml")
			p, err := loadAt(b, file, []byte("allow:\n"+allow.String()+"deny:\n"+deny.String()), policy.Config{File: file})
			if err != nil {
				b.Fatal(err)
			}
			answer := addrs(public)
			for i := 0; b.Loop(); i++ {
				admitted, err := admit(p, "", urls[i%len(urls)])
				if _, pinErr := admitted.Pin(answer); err != nil || pinErr != nil {
					b.Fatal(err, pinErr)
				}
			}
		})
	}
}
