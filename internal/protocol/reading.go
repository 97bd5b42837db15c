package protocol

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

const (
	maxFetchBytes    = 8 << 20 // A partial clone asks for 160,000 files with this.
	maxDownloadBytes = 1 << 20
	maxAuditBytes    = 2 << 20
)

// Reading has the POSTs that only read, which an entry without methods admits. No api key
// names it. Any host may get these, and may not be what the path suggests, so every part
// of a body must have the form that it has in the real request.
var Reading = &Protocol{
	Name: "reading",
	Routes: []Route{
		{Method: http.MethodPost, Path: "/git-upload-pack", MaxBytes: maxFetchBytes, Read: readWholeFetch},
		{Method: http.MethodPost, Path: "/info/lfs/objects/batch", MaxBytes: maxDownloadBytes, Read: readDownload},
		{Method: http.MethodPost, Path: npmSecurity + "advisories/bulk", MaxBytes: maxAuditBytes, Read: readBulkAudit},
		{Method: http.MethodPost, Path: npmSecurity + "audits/quick", MaxBytes: maxAuditBytes, Read: readTreeAudit},
		{Method: http.MethodPost, Path: npmSecurity + "audits", MaxBytes: maxAuditBytes, Read: readTreeAudit},
	},
	AnyPrefix: true,
}

const (
	flushPacket     = "0000"
	delimiterPacket = "0001"
	maxFetchLine    = 1024

	refLetter = `[^\x00-\x20\x7f~^:?*[\\]`
	// jsonRefLetter adds the escapes that Go's encoder writes for the letters of a ref.
	jsonRefLetter = refLetter + `|\\"|\\u00(26|3c|3e)`
	// A session's id grows with each git that starts another, as for nested submodules.
	sessionID = `session-id=[!-~]+`
)

// These are the lines of gitprotocol-pack(5) and gitprotocol-v2(5) that hold more than an
// object's id. server-option is left out, since it is free text for the server's hooks.
var (
	fetchStart = lazyPattern(`command=(ls-refs|fetch|object-info|bundle-uri)|` +
		`want [0-9a-f]{40}([0-9a-f]{24})?( +([a-z0-9_-]{1,32}(=[!-~]{1,128})?|` + sessionID + `))* *`)
	fetchOption = lazyPattern(`done|peel|symrefs|unborn|size|thin-pack|no-progress|include-tag|` +
		`ofs-delta|sideband-all|wait-for-done|deepen-relative|deepen(-since)? [0-9]{1,20}|` +
		`(ref-prefix|want-ref|deepen-not) ` + refLetter + `{0,255}|packfile-uris [a-z,]{1,32}|` +
		`object-format=sha(1|256)|(agent=|promisor-remote=|filter )[!-~]{1,128}|` +
		`filter sparse:oid=[^\x00-\x1f]{1,255}|` + sessionID)

	errNotAFetch = errors.New("the body is not a fetch of git")
)

// readWholeFetch takes a lone flush too, with which git tries its login before a large request.
func readWholeFetch(r Input) ([]string, error) {
	if err := requireHead(r, fetchType); err != nil {
		return nil, err
	}
	body, err := r.Body.All()
	if err != nil || string(body) == flushPacket {
		return nil, err
	}
	line, body, ok := cutPacket(body)
	ok = ok && fetchStart().MatchString(line)
	for ok && len(body) > 0 {
		if bytes.HasPrefix(body, []byte(flushPacket)) || bytes.HasPrefix(body, []byte(delimiterPacket)) {
			body = body[lengthBytes:]
			continue
		}
		line, body, ok = cutPacket(body)
		ok = ok && isFetchLine(line)
	}
	if !ok {
		return nil, errNotAFetch
	}
	return nil, nil
}

// cutPacket returns the text of the first pkt-line, and what follows it.
func cutPacket(body []byte) (line string, rest []byte, ok bool) {
	length, err := strconv.ParseUint(string(body[:min(len(body), lengthBytes)]), 16, 16)
	if err != nil || length <= lengthBytes || int(length) > min(len(body), maxFetchLine) {
		return "", nil, false
	}
	return strings.TrimSuffix(string(body[lengthBytes:length]), "\n"), body[length:], true
}

func isFetchLine(line string) bool {
	switch word, id, _ := strings.Cut(line, " "); word {
	case "want", "have", "shallow", "oid":
		return isObjectID(id)
	}
	return fetchOption().MatchString(line)
}

var downloadForm = record(fields{
	"operation": literal(`"download"`),
	"objects":   listOf(record(fields{"oid": literal(`"[0-9a-f]{64}"`), "size": literal(`[0-9]{1,19}`)})),
	"transfers": listOf(literal(`"[\w.-]{1,64}"`)),
	"ref":       record(fields{"name": literal(`"(` + jsonRefLetter + `){0,255}"`)}),
	"hash_algo": literal(`"sha256"`),
}, "operation", "objects")

func readDownload(r Input) ([]string, error) {
	return nil, readForm(r, lfsType, downloadForm, "a download of Git LFS")
}

const npmSecurity = "/-/npm/v1/security/"

var (
	packageName = lazyPattern(`[\w@/.~!*'()+-]{1,214}`)
	// A package may come from a range, a path, a URL or a repository.
	packageSpec = literal(`"[ -~]{0,512}"`)
	shortText   = literal(`"[^\\]{0,214}"`)
	boolean     = literal(`true|false`)

	bulkAuditForm = mapOf(packageName, listOf(literal(`"[v=]?[0-9][\w.+-]{0,255}"`)))

	treeAuditForm = record(fields{
		"name":         shortText,
		"version":      shortText,
		"dev":          boolean,
		"install":      listOf(packageSpec),
		"remove":       listOf(packageSpec),
		"requires":     mapOf(packageName, packageSpec),
		"dependencies": newDependenciesForm(),
		"metadata": record(fields{
			"node_version": shortText, "npm_version": shortText, "node_env": shortText,
			"platform": shortText, "arch": shortText,
		}),
	}, "requires")
)

// newDependenciesForm is a function because a package holds its own dependencies.
func newDependenciesForm() form {
	node := fields{
		"version": packageSpec, "resolved": packageSpec, "from": packageSpec, "integrity": packageSpec,
		"dev": boolean, "optional": boolean, "devOptional": boolean, "peer": boolean,
		"bundled": boolean, "extraneous": boolean,
		"requires": mapOf(packageName, packageSpec),
	}
	node["dependencies"] = mapOf(packageName, record(node))
	return node["dependencies"]
}

func readBulkAudit(r Input) ([]string, error) {
	return nil, readForm(r, jsonType, bulkAuditForm, "an audit of npm")
}

// readTreeAudit reads the older call, which npm 10 falls back on, and which pnpm makes.
func readTreeAudit(r Input) ([]string, error) {
	return nil, readForm(r, jsonType, treeAuditForm, "an audit of npm")
}
