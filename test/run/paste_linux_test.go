package run

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A trial is a run that is refused, and then repeated with what its message says to paste.
type trial struct {
	flags  string
	policy string // without its version; "" gives no --policy
	curl   string // arguments, for a shell
	// reasons has the refusal of each run before the one that passes.
	reasons string
	says    string // a part of the first message
	// widely takes the flag that is offered after "or", in place of the entry.
	widely bool
	// passes and refused are further requests, which are tried at the end.
	passes, refused string
}

const (
	modelCall = `-H content-type:application/json -d '{"model":"m","tools":[{"type":"web_search_20250305"}]}' `
	mutation  = `-H content-type:application/json https://a.test/graphql -d '{"query":"mutation{`
)

var trials = map[string]trial{
	"host": {
		flags: "--allow b.test", curl: "https://a.test/", reasons: "not_allowlisted",
		says: ":  --allow a.test\n", refused: "-d x https://a.test/",
	},
	"host of a role": {
		flags: "--role bot", policy: "roles:\n  bot:\n    allow:\n      - b.test\n",
		curl: "https://a.test/", reasons: "not_allowlisted", says: "under the role bot's allow",
	},
	"port, and then a write": {
		flags: "--allow a.test", curl: "-d x 'https://a.test:8443/$(id)/*'", reasons: "port_not_allowed method_not_allowed",
		refused: "-d x 'https://a.test:8443/$(id)/x'",
	},
	"port of an entry with rules": {
		policy: "allow:\n  - {host: a.test, paths: [/docs]}\n", curl: "https://a.test:8443/docs", reasons: "port_not_allowed",
		passes: "https://a.test/docs", refused: "https://a.test:8443/",
	},
	"any write": {
		flags: "--allow a.test", curl: "-d x https://a.test/", reasons: "method_not_allowed", widely: true,
		says: "think twice: if anyone can get an account",
	},
	"write under a wildcard": {
		flags: "--allow *.a.test", curl: "-T /dev/null https://www.a.test/up", reasons: "method_not_allowed",
		passes: "https://www.a.test/other", refused: "-d x https://www.a.test/up",
	},
	"trait": {
		flags: "--allow a.test", curl: "'https://a.test/a?_method=PUT'", reasons: "method_not_allowed",
		refused: "-d x https://a.test/b",
	},
	"address": {
		flags: "--allow inner.test", curl: "https://inner.test/", reasons: "loopback", says: "think twice",
	},
	"address of an entry with rules": {
		policy: "allow:\n  - {host: inner.test, paths: [/docs]}\n", curl: "https://inner.test/docs", reasons: "loopback",
		refused: "https://inner.test/",
	},
	"path of an api": {
		policy: "allow:\n  - {host: a.test, api: graphql, paths: [/v1/graphql]}\n", curl: mutation + `star}"}'`,
		reasons: "path_not_allowed operation_not_allowed", refused: mutation + `delete}"}'`,
	},
	"permit": {
		flags: "--allow api.anthropic.com", curl: modelCall + "https://api.anthropic.com/v1/messages",
		reasons: "operation_not_allowed", says: "the provider might fetch",
	},
	"route beside an api": {
		flags: "--allow api.anthropic.com", curl: "-d x https://api.anthropic.com/v1/files",
		reasons: "operation_not_allowed", refused: "-d x https://api.anthropic.com/v1/messages/batches",
	},
	"body that does more than read": {
		flags: "--allow a.test", curl: "-d x https://a.test/r.git/info/lfs/objects/batch", reasons: "operation_not_allowed",
	},
	"credential": {
		policy: "allow:\n  - {host: a.test, api: git}\n", flags: "--env TOKEN",
		curl: `-u "me:$TOKEN" https://a.test/r.git/info/refs`, reasons: "foreign_credential",
	},
	"placeholder": {
		flags: "--allow a.test,b.test --secret TOKEN@b.test", curl: `-H "X-Api-Key: $TOKEN" https://a.test/`,
		reasons: "secret_leak", says: "would get the real key",
	},
	"pinned certificate": {
		flags: "--allow a.test", curl: `--cacert "$0" --capath /none https://a.test/`,
		reasons: "client_tls_failed", says: "unread",
	},
	"link": {
		policy: "allow:\n  - {host: a.test, links: 1}\n", curl: "https://a.test/story", reasons: "not_linked",
		refused: "https://a.test/story?data",
	},
	"rate": {
		policy: "allow: [a.test]\nlimits:\n  rate: 1/h\n", curl: "https://a.test/", reasons: "limit_exceeded",
	},
	"upload": {
		policy: "allow: [{host: a.test, methods: [POST]}]\nlimits:\n  upload: 1KiB\n",
		curl:   "-d " + strings.Repeat("x", 1200) + " https://a.test/", reasons: "limit_exceeded",
	},
}

// Flags open only port 443 of a public address, so the origin has one in a namespace, where a
// local route leads it to loopback.
func TestPastingWhatARefusalSaysLetsItPass(t *testing.T) {
	t.Parallel()
	ip := rig.Need(t, "ip")
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	const public = "192.88.98.1"
	assert.Equal(t, "ip", rig.Run(t, rig.Cmd{Path: ip, Args: []string{"route", "add", "local", public, "dev", "lo"}}).Code, 0)
	site := rig.NewSite(t, nil, "inner.test", "a.test", "www.a.test", "b.test", "api.anthropic.com")
	hostsFile := rig.WriteFile(t, "hosts", public+" "+strings.Join(site.Hosts[1:], " ")+"\n")
	for _, addr := range []string{public + ":443", public + ":8443", "127.0.0.1:443"} {
		site.Origin.Listen(t, addr)
	}
	for name, c := range trials {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.flags += " --hosts-file " + hostsFile
			for i, reason := range strings.Fields(c.reasons) {
				message := c.run(t, site, c.curl).Stderr
				assert.Contains(t, "message", message, " "+reason+" ")
				if i == 0 {
					assert.Contains(t, "message", message, c.says)
				}
				c.paste(t, message)
			}
			prints(t, c.run(t, site, c.curl), rig.Greeting)
			if c.passes != "" {
				prints(t, c.run(t, site, c.passes), rig.Greeting)
			}
			if c.refused != "" {
				assert.Contains(t, "a request beside it", c.run(t, site, c.refused).Stderr, "1 x deny")
			}
		})
	}
}

func TestAdviceNamesNoPipeAsAFile(t *testing.T) {
	t.Parallel()
	cmd := rig.Options{}.RunCmd(t, "--policy", "/dev/stdin", "--", rig.Need(t, "curl"), "-s", "https://b.test/")
	cmd.Stdin = "version: 1\nallow: [a.test]\n"
	assert.Contains(t, "message", rig.Run(t, cmd).Stderr, `add under allow in the policy:  - "b.test"`)
}

func (c trial) run(t *testing.T, site *rig.Site, curl string) rig.Result {
	t.Helper()
	o := rig.Options{DNS: site.DNS.Addr, CA: site.CA, Args: strings.Fields(c.flags), Env: []string{"TOKEN=" + otherValue}}
	if c.policy != "" {
		o.Policy = "version: 1\n" + c.policy
	}
	return rig.Run(t, o.RunCmd(t, "--read", site.CA.File, "--", "sh", "-c", "curl -gsf "+curl, site.CA.File))
}

var (
	adviceLine = regexp.MustCompile(`(?m)^fetchgate:   (.*):  (.*)$`)
	entryLine  = regexp.MustCompile(`the entry at \S+:(\d+)$`)
)

// paste does what a reader of the message would.
func (c *trial) paste(t *testing.T, message string) {
	t.Helper()
	for _, advice := range adviceLine.FindAllStringSubmatch(message, -1) {
		lead, text := advice[1], advice[2]
		entry := entryLine.FindStringSubmatch(lead)
		switch {
		case strings.HasPrefix(lead, "or,") != c.widely:
		case strings.HasPrefix(text, "--"):
			c.flags += " " + text
		case entry != nil:
			number, err := strconv.Atoi(entry[1])
			assert.Must(t, err)
			lines := strings.Split("\n\n"+c.policy, "\n")
			lines[number] = strings.TrimSuffix(lines[number], "}") + ", " + text + "}"
			c.policy = strings.Join(slices.Delete(lines, 0, 2), "\n")
		case strings.Contains(lead, "under limits"):
			key, _, _ := strings.Cut(text, ":")
			c.policy = regexp.MustCompile(key+":.*").ReplaceAllLiteralString(c.policy, text)
		case strings.Contains(lead, "under start"):
			c.policy += "start:\n  " + text + "\n"
		case strings.Contains(lead, "under the role"):
			c.policy += "      " + text + "\n"
		case c.policy == "":
			c.policy = "allow:\n  " + text + "\n"
		default:
			c.policy += "  " + text + "\n"
		}
	}
}
