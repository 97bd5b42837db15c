package inspect

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	keyInQuery = "secrets: {KEY: {hosts: origin.test, query: appid}}\n"
	queryLogin = "appid=" + keyPlaceholder

	// awkwardValue has what a query must escape, on both sides of a part that it need not.
	awkwardValue   = "a+b/c= &#%41" + awkwardCore + ";é?=="
	awkwardCore    = "Zq81Real7fW2x"
	awkwardEscaped = "a%2Bb%2Fc%3D%20%26%23%2541" + awkwardCore + "%3B%C3%A9%3F%3D%3D"
)

func TestPlaceholderIsSwappedInItsQueryKey(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	const secrets = "secrets: {KEY: {hosts: origin.test, query: appid}, USER_KEY: {hosts: origin.test, query: token}}\n"
	p := serveKey(t, s, allow(s, writable)+secrets, "KEY="+awkwardValue, "USER_KEY=the-users-key")
	eachAgent(t, p, func(t *testing.T, a agent) {
		for _, path := range []string{"/?LOGIN", "/a%2Fb?z=%7e+1&&LOGIN&a;b&key=SITE&a=%&"} {
			got := a.arrives(t, request{path: strings.Replace(path, "LOGIN", queryLogin, 1)})
			assert.Equal(t, "target", got.RequestURI, strings.Replace(path, "LOGIN", "appid="+awkwardEscaped, 1))
			assert.Equal(t, "value", got.URL.Query().Get("appid"), awkwardValue)
		}
		both := a.arrives(t, request{path: "/?token=fetchgate%2Dplaceholder-USER_KEY&" + queryLogin})
		assert.Equal(t, "two secrets", both.URL.RawQuery, "token=the-users-key&appid="+awkwardEscaped)
		assert.Equal(t, "in a header", sentCredential(a.arrives(t, withKey("/"))), awkwardValue)
	})

	stopAndSearch(t, p, awkwardCore, "the-users-key")
	assert.Equal(t, "records", loggedSecrets(t, p)+" ",
		strings.Repeat("allow:KEY allow:KEY allow:KEY,USER_KEY allow:KEY ", 3))
}

func TestQueryKeyTakesOnlyItsOwnPlaceholder(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil, rig.Host, "other.test")
	policy := allow(s, writable) + s.Entry("other.test") + "mode: report\nsecrets:\n" +
		"  KEY: {hosts: origin.test, query: appid}\n  PLAIN: [origin.test, other.test]\n" +
		"  UNSET: {hosts: origin.test, query: unset}\n"
	p := serveKey(t, s, policy, "PLAIN=only-for-headers")
	refused := map[string][]string{
		secretLeak: {
			"/?q=" + keyPlaceholder, "/?AppID=" + keyPlaceholder, "/?%61ppid=" + keyPlaceholder,
			"/?appid[]=" + keyPlaceholder, "/?xappid=" + keyPlaceholder, "/?q=" + queryLogin, "/?q=1;" + queryLogin,
			"/?" + queryLogin + ";q=1", "/?" + queryLogin + "x", "/?" + queryLogin + "&" + queryLogin, "/?" + queryLogin + "&appid=theirs",
			"/?APPID=theirs&" + queryLogin, "/?q=1;appid=theirs&" + queryLogin, "/?" + queryLogin + "&q=" + keyPlaceholder,
			"/" + keyPlaceholder + "?" + queryLogin, "/&" + queryLogin, "/?appid=fetchgate-placeholder-PLAIN",
		},
		foreignCredential: {
			"/?appid=theirs", "/?APPID=theirs", "/?appid=" + keyValue, "/?appid=*", "/?appid=********x",
			"/?appid=********", "/?appid=*" + starsFor(keyValue), "/?appid=",
			"/?appid=" + starsFor(keyValue) + "&appid=theirs", "/?" + queryLogin + "&api_key=theirs",
		},
		secretMissing: {"/?unset=fetchgate-placeholder-UNSET"},
	}
	eachAgent(t, p, func(t *testing.T, a agent) {
		for reason, paths := range refused {
			for _, path := range paths {
				a.wantStopped(t, request{path: path}, reason)
			}
		}
		a.wantStopped(t, withKey("/?appid=theirs"), foreignCredential)
		a.wantStopped(t, request{path: "/?" + queryLogin, header: []string{"X-Api-Key: theirs"}}, foreignCredential)
	})
	elsewhere := "https://" + s.At("other.test") + "/?" + queryLogin
	assert.Contains(t, "another host", p.Ask(t, rig.Get(elsewhere)).Header.Get("Proxy-Status"), secretLeak)
	assert.Equal(t, "at the origin", seen(s), "")
	stopAndSearch(t, p, keyValue, "theirs")

	verdicts := map[string]string{s.URL("/?q=1&" + queryLogin): "allow", elsewhere: secretLeak}
	for _, reason := range []string{secretLeak, foreignCredential} {
		for _, path := range refused[reason] {
			verdicts[s.URL(path)] = reason
		}
	}
	urls := slices.Sorted(maps.Keys(verdicts))
	checked := rig.Run(t, rig.Cmd{
		Path:  rig.Binary(t, "fetchgate"),
		Args:  []string{"check", "--dns", s.DNS.Addr, "--policy", rig.WriteFile(t, "p.yml", policy), "--json", "-"},
		Stdin: strings.Join(urls, "\n"),
	})
	lines := strings.Split(checked.Stdout, "\n")
	for i, target := range urls {
		assert.Contains(t, "check of "+target, lines[i], `"`+verdicts[target]+`"`)
	}
}

func TestEchoesOfTheURLAreMasked(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		again := url.QueryEscape(r.RequestURI)
		w.Header().Set("Location", "/next?"+r.URL.RawQuery)
		w.Header().Set("Link", "</next?"+r.URL.Query().Encode()+">")
		fmt.Fprintln(w, r.RequestURI, r.FormValue("appid"), again, url.QueryEscape(again))
		fmt.Fprintln(w, base64.URLEncoding.EncodeToString([]byte(r.URL.RawQuery)))
	})
	p := serveKey(t, s, allow(s, writable)+keyInQuery, "KEY="+awkwardValue)
	eachAgent(t, p, func(t *testing.T, a agent) {
		got := a.fetch(t, request{path: "/?" + queryLogin + "&page=2"})
		assert.Lacks(t, "the answer", got.String(), awkwardCore)
		encoded := strings.Split(got.body, "\n")[1]
		assert.Contains(t, "the query in base64", encoded, starsFor(awkwardEscaped))

		next := a.arrives(t, request{path: got.Header.Get("Location")})
		assert.Equal(t, "the redirect, followed", next.RequestURI, "/next?appid="+awkwardEscaped+"&page=2")
	})
	stopAndSearch(t, p, awkwardCore)
}

func TestMaskLogsInOnlyIfItsKeyHasOneSecret(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	const secrets = "secrets: {KEY: {hosts: origin.test, query: appid}, B: {hosts: origin.test, query: appid}}\n"
	a := newAgent(t, serveKey(t, s, allow(s, writable)+secrets, "B=the-second-key"), rig.HTTP1)
	a.wantStopped(t, request{path: "/?appid=" + starsFor(keyValue)}, foreignCredential)
	got := a.arrives(t, request{path: "/?appid=fetchgate-placeholder-B"})
	assert.Equal(t, "query", got.URL.RawQuery, "appid=the-second-key")
}

func TestFailureDoesNotQuoteTheURL(t *testing.T) {
	t.Parallel()
	s := siteSpeaking(t, rig.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			fmt.Fprintf(conn, "%s\r\n\r\n", r.RequestURI)
			conn.Close()
		}
	})
	p := serveKey(t, s, allow(s, writable)+keyInQuery)
	got := newAgent(t, p, rig.HTTP1).fetch(t, request{path: "/?" + queryLogin})
	assert.Equal(t, "status", got.StatusCode, http.StatusBadGateway)
	assert.Lacks(t, "the answer", got.String(), keyValue)
	stopAndSearch(t, p, keyValue)
}

func TestAPIJudgesTheQueryWithoutItsLogin(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	a := newAgent(t, serveKey(t, s, allow(s, "api: anthropic")+keyInQuery), rig.HTTP2)
	call := modelCall(100)
	call.path = "/v1/messages?" + queryLogin + "&beta=true"
	assert.Equal(t, "query", a.arrives(t, call).URL.RawQuery, "appid="+keyValue+"&beta=true")
	call.path += "&other=1"
	a.wantStopped(t, call, badOperation)
}

func TestLinksNeitherLogInNorLearnTheValue(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<a href="/planted?%s">a</a> <a href="/story?old=%s">b</a>`, queryLogin, keyValue)
	})
	p := serveKey(t, s, allow(s, "links: 1")+keyInQuery+"start: ['"+s.URL("/")+"']\n")
	a := newAgent(t, p, rig.HTTP1)
	a.arrives(t, request{})
	a.wantStopped(t, request{path: "/planted?" + queryLogin}, secretLeak)
	assert.Lacks(t, "a near miss", a.fetch(t, request{path: "/story"}).String(), keyValue)
	stopAndSearch(t, p, keyValue)
}

func TestPrefixStartsThePlaceholder(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	const shaped = "sk-" + keyPlaceholder
	secrets := func(prefix string) string {
		return "secrets: {KEY: {hosts: origin.test, query: appid, prefix: " + prefix + "}}\n"
	}
	p := serveKey(t, s, allow(s, writable)+secrets("sk-"))
	a := newAgent(t, p, rig.HTTP1)
	for _, sent := range []string{shaped, keyPlaceholder} {
		assert.Equal(t, sent, sentCredential(a.arrives(t, sending("Authorization: Bearer "+sent))), keyValue)
		assert.Equal(t, sent, a.arrives(t, request{path: "/?appid=" + sent}).URL.RawQuery, "appid="+keyValue)
		a.wantStopped(t, sending("X-Note: "+sent), secretLeak)
	}
	a.wantStopped(t, sending("Authorization: Bearer pk-"+keyPlaceholder), secretLeak)
	assert.Contains(t, "the refusal", a.fetch(t, sending("X-Api-Key: theirs")).body, "other than "+shaped)
	a.arrives(t, request{path: "/" + keyValue})

	p.Reload(t, allow(s, writable)+secrets(keyValue), "has its value in its prefix")
	stopAndSearch(t, p, keyValue)
}
