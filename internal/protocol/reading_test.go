package protocol

import (
	"strings"
	"testing"
)

var (
	wholeFetches = endpoint{Reading.Route("POST", "/git-upload-pack"), fetchType}
	downloads    = endpoint{Reading.Route("POST", "/info/lfs/objects/batch"), lfsType}
	bulkAudits   = endpoint{Reading.Route("POST", npmSecurity+"advisories/bulk"), jsonType}
	treeAudits   = endpoint{Reading.Route("POST", npmSecurity+"audits/quick"), jsonType}
)

func TestFetchIsReadWhole(t *testing.T) {
	want := packets("want " + commitID + " multi_ack_detailed side-band-64k agent=git/2.39.5 \n")
	command := packets("command=fetch", "agent=git/2.50.0-Linux", "object-format=sha1") + "0001"
	nestedSession := "session-id=" + strings.Repeat("20260102T030405.123456Z-H12345678-P00001234/", 5)
	wholeFetches.wantOperations(t, []reading{
		{"0000", ""},
		{packets("want "+commitID+" thin-pack "+nestedSession+"\n", "filter sparse:oid=main:my docs/é"), ""},
		{packets("command=fetch", nestedSession), ""},
		{want + packets("shallow "+commitID, "deepen 1", "filter blob:none") + "0000" + packets("have "+commitID+"\n", "done\n"), ""},
		{command + packets("thin-pack", "deepen-not refs/tags/é", "want "+strings.Repeat("a", 64), "done") + "0000", ""},
		{packets("command=ls-refs\n") + "0001" + packets("peel\n", "ref-prefix HEAD\n", "ref-prefix \n") + "0000", ""},
	})
	const notAFetch = "not a fetch"
	wholeFetches.wantRefusals(t, []reading{
		{"", notAFetch},
		{"PRIVATE", notAFetch},
		{"0000PRIVATE", notAFetch},
		{packets("have " + commitID), notAFetch},
		{push(create("refs/heads/main")), notAFetch},
		{want + "0000" + emptyPack, notAFetch},
		{want + packets("PRIVATE"), notAFetch},
		{want + packets("have "+commitID+" PRIVATE"), notAFetch},
		{want + packets("done\nPRIVATE"), notAFetch},
		{want + "00", notAFetch},
		{want + "0004", notAFetch},
		{want + "0020done", notAFetch},
		{packets("want " + commitID + strings.Repeat(" a", 600)), notAFetch},
		{packets("command=push"), notAFetch},
		{command + packets("server-option=PRIVATE"), notAFetch},
		{command + packets("ref-prefix "+strings.Repeat("a", 256)), notAFetch},
	})
}

func TestDownloadOfLFS(t *testing.T) {
	object := `{"oid":"` + strings.Repeat("a", 64) + `","size":6}`
	const start = `{"operation":"download","objects":[`
	downloads.wantOperations(t, []reading{
		{start + object + "," + object + `],"transfers":["basic","ssh"],"ref":{"name":"HEAD"},"hash_algo":"sha256"}`, ""},
		{start + `],"ref":null}`, ""},
		{start + `],"ref":{"name":"refs/heads/R\u0026D\"\u003c"}}`, ""},
	})
	const other = "not a download"
	downloads.wantRefusals(t, []reading{
		{`{"operation":"upload","objects":[` + object + `]}`, other},
		{`{"objects":[` + object + `]}`, other},
		{start + `],"operation":"download"}`, "repeats a key"},
		{start + `],"Operation":"upload"}`, other},
		{start + `"PRIVATE"]}`, "another value"},
		{start + `{"oid":"PRIVATE"}]}`, other},
		{start + `{"size":"PRIVATE"}]}`, other},
		{start + `],"transfers":[{"a":"PRIVATE"}]}`, other},
		{start + `]}PRIVATE`, "more after"},
		{start, "another value"},
	})
}

func TestAuditOfNpm(t *testing.T) {
	bulkAudits.wantOperations(t, []reading{
		{`{}`, ""},
		{`{"@acme/ui":["1.0.0","2.0.0-rc.1+b"],"JSONStream":[],` + numbered(`"N":["1.0.0"]`, ",", 3000) + `}`, ""},
	})
	const other = "not an audit"
	bulkAudits.wantRefusals(t, []reading{
		{`{"query":"PRIVATE"}`, other},
		{`{"files":["PRIVATE"]}`, other},
		{`{"a":["1 PRIVATE"]}`, other},
		{`{"PRIVATE words":[]}`, other},
		{`{"a":[["1"]]}`, other},
		{`{"a":["1.0.0"}`, "not valid JSON"},
	})

	treeAudits.wantOperations(t, []reading{{`{"name":"app","version":"1.0.0","requires":{"a":"^1 || git+https://a.example/a#b"},
		"dependencies":{"a":{"version":"1.0.0","dev":true,"dependencies":{"b":{"integrity":"sha512-a+/=="}}}},
		"metadata":{"node_version":"v24.1.0"}}`, ""}})
	treeAudits.wantRefusals(t, []reading{
		{`{"name":"PRIVATE"}`, other},
		{`{"requires":{},"_attachments":{}}`, other},
		{`{"requires":{},"metadata":{"notes":"PRIVATE"}}`, other},
		{`{"requires":{"a":"` + strings.Repeat("a", 513) + `"}}`, other},
		{`{"requires":{},` + strings.Repeat(`"dependencies":{"a":{`, 500) + strings.Repeat("}}", 500) + "}", other},
	})
}

func TestReadingPostHasItsOwnTypeAndNoQuery(t *testing.T) {
	for e, body := range map[endpoint]string{
		wholeFetches: "0000", downloads: `{"operation":"download","objects":[]}`, bulkAudits: `{}`, treeAudits: `{"requires":{}}`,
	} {
		e.wantOperations(t, []reading{{body, ""}})
		withQuery, asForm := e.request(body), e.request(body)
		withQuery.Query = "route=upload"
		asForm.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		for _, request := range []Input{withQuery, asForm} {
			if _, err := e.route.Read(request); err == nil {
				t.Errorf("%s?%s passed as %s", e.route.Path, request.Query, request.Header)
			}
		}
	}
}
