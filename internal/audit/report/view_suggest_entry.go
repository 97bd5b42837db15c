package report

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/policy"
)

// These keep a suggestion below the size limit of a policy file.
const (
	maxPathBytes   = 512
	maxAddresses   = 8
	maxPermitBytes = 448
)

// A draft is an allow entry that would have let a refused record through. Each
// key holds the items of its YAML list, or "" if the entry lacks that key.
//
// To suggest another key, add its field here and in keys, and set it in a remedy.
type draft struct {
	role   string
	target policy.Target
	api    string
	unread bool // It has inspect: false.

	ports     string // By default, the target's.
	addresses string
	methods   string
	paths     string
	permit    string

	caution string // why it may be unwise
}

const anyMethod = `"*"`

// appliesBeside reports whether one client can have both d and an entry of role.
func (d draft) appliesBeside(role string) bool { return role == d.role || role == "" || d.role == "" }

func (d draft) yaml() string {
	if d.keys() == "" {
		return strconv.Quote(d.target.Host())
	}
	return fmt.Sprintf("{host: %q%s}", d.target.Host(), d.keys())
}

// keys returns what follows the host, or "" for a bare entry.
func (d draft) keys() string {
	ports := cmp.Or(d.ports, strconv.Itoa(int(d.target.Port())))
	if ports == strconv.Itoa(httpsPort) {
		ports = ""
	}
	keys := ""
	if d.api != "" {
		keys = ", api: " + d.api
	}
	for _, key := range []struct{ name, items string }{
		{"ports", ports},
		{"addresses", d.addresses},
		{"methods", d.methods},
		{"paths", d.paths},
		{"permit", d.permit},
	} {
		if key.items != "" {
			keys += fmt.Sprintf(", %s: [%s]", key.name, key.items)
		}
	}
	if d.unread {
		keys += ", inspect: false"
	}
	return keys
}

func joinPorts(ports []uint16) string {
	var items []string
	for _, port := range ports {
		items = append(items, strconv.Itoa(int(port)))
	}
	return strings.Join(items, ", ")
}

// A remedy sets the keys that answer one reason. It reports false if none would.
type remedy func(drafter, *draft, *audit.Record) bool

var remedies = map[policy.Reason]remedy{
	policy.NotAllowlisted:      drafter.allowHost,
	policy.MethodNotAllowed:    drafter.allowPath,
	policy.PathNotAllowed:      drafter.allowPath,
	policy.OperationNotAllowed: drafter.allowOperations,
}

// A drafter asks two policies what no entry can allow, and which addresses need a key.
type drafter struct {
	noHost  *policy.Policy
	anyName policy.Admitted // a name that "*" has admitted
}

func newDrafter() (drafter, error) {
	noHost, err := policy.Load(policy.Config{})
	if err != nil {
		return drafter{}, err
	}
	everyName, err := policy.Load(policy.Config{Allow: []string{"*"}})
	if err != nil {
		return drafter{}, err
	}
	name, _ := parseAuthority("any.example", httpsPort) // It is a valid name.
	anyName, err := everyName.Admit("", name)
	return drafter{noHost: noHost, anyName: anyName}, err
}

var (
	roleName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	methodName = regexp.MustCompile(`^[A-Z][A-Z-]{0,30}$`)
	dotSegment = regexp.MustCompile(`/[ .]*\.[ .]*(/|$)`)
)

// draft returns the entry for a record that was, or would have been, refused for reason.
func (d drafter) draft(rec *audit.Record, reason policy.Reason) (draft, bool) {
	// Report mode goes on to later checks, and may find that the name leads to metadata.
	if rec.Decision == policy.Denied && rec.Reason != reason {
		return draft{}, false
	}
	if rec.Role != "" && !roleName.MatchString(rec.Role) {
		return draft{}, false
	}
	target, err := parseAuthority(rec.Host, rec.Port)
	if err == nil {
		_, err = d.noHost.Admit("", target)
	}
	if policy.RefusalIn(err).Reason != policy.NotAllowlisted {
		return draft{}, false
	}
	entry := draft{role: rec.Role, target: target}
	ok := remedies[reason](d, &entry, rec)
	return entry, ok
}

// allowHost gives a bare entry, which only reads, unless the record is of a write.
func (d drafter) allowHost(entry *draft, rec *audit.Record) bool {
	entry.caution = hostCaution(entry.target.Host())
	return onlyReads(rec) || protocol.OfHost(rec.Host) != nil || d.allowPath(entry, rec)
}

// onlyReads reports whether a bare entry admits a record's tunnel, or the head of its request.
func onlyReads(rec *audit.Record) bool {
	reading := []string{"", http.MethodGet, http.MethodHead, http.MethodOptions}
	return len(rec.Traits) == 0 && !rec.Lack.ReadOnly &&
		(slices.Contains(reading, rec.Method) || protocol.Reading.Route(rec.Method, rec.Path) != nil)
}

// allowPath allows one method on one path. On a host whose api may be at any path, a POST gets
// that api, since nothing in the record tells another such server from any other route.
func (d drafter) allowPath(entry *draft, rec *audit.Record) bool {
	pattern, ok := exactPattern(rec.Path)
	method, plainMethod := methodItem(rec.Method)
	if !ok || !plainMethod || len(rec.Traits) > 0 {
		return false
	}
	if api := protocol.Named(rec.API); api != nil && api.AnyPath && rec.Method == http.MethodPost {
		entry.api = api.Name
	} else {
		entry.methods = method
		entry.caution = cmp.Or(entry.caution, requestCaution(rec))
	}
	entry.paths = strconv.Quote(pattern)
	entry.addresses, ok = d.openAddresses(rec.Resolved)
	return ok
}

// methodItem spells a method for YAML, and reports whether an entry can list it.
func methodItem(method string) (item string, ok bool) {
	if method == "NULL" {
		return strconv.Quote(method), true
	}
	return method, methodName.MatchString(method) && method != http.MethodConnect
}

// openAddresses lists the addresses that are not public. A refused path's record has
// only addresses that the host's entry admitted, and the new entry must admit them too.
func (d drafter) openAddresses(resolved []netip.Addr) (list string, ok bool) {
	openable := []policy.Reason{policy.Loopback, policy.Private, policy.Reserved}
	var closed []netip.Addr
	for _, addr := range resolved {
		addr = addr.Unmap().WithZone("")
		_, err := d.anyName.Pin([]netip.Addr{addr})
		if err == nil {
			continue
		}
		unicast := addr.IsValid() && !addr.IsMulticast() && !addr.IsUnspecified()
		if !unicast || !slices.Contains(openable, policy.RefusalIn(err).Reason) {
			return "", false
		}
		closed = append(closed, addr)
	}
	return quoteAddresses(closed), len(closed) <= maxAddresses
}

func quoteAddresses(addrs []netip.Addr) string {
	var items []string
	for _, addr := range addrs {
		items = append(items, strconv.Quote(addr.Unmap().WithZone("").String()))
	}
	slices.Sort(items)
	return strings.Join(items, ", ")
}

// exactPattern returns a pattern that matches only path. It fails for a path that
// origins may read in different ways.
func exactPattern(path string) (pattern string, ok bool) {
	decoded, err := url.PathUnescape(path)
	switch {
	case err != nil, !strings.HasPrefix(path, "/"), !utf8.ValidString(decoded):
		return "", false
	case strings.Count(decoded, "/") != strings.Count(path, "/"), strings.Contains(decoded, "//"):
		return "", false
	case strings.ContainsAny(decoded, `%;\?#`), strings.ContainsFunc(decoded, unicode.IsControl):
		return "", false
	case dotSegment.MatchString(decoded), !norm.NFKC.IsNormalString(decoded):
		return "", false
	}
	// This also escapes a star, which would otherwise be a wildcard.
	pattern = (&url.URL{Path: decoded}).EscapedPath()
	pattern = strings.NewReplacer("$", "%24", "&", "%26").Replace(pattern) // A shell would act on these.
	return pattern, len(pattern) <= maxPathBytes
}

// allowOperations permits a request's operations on its one path. It lists them
// all, since a single entry must admit the whole request.
func (d drafter) allowOperations(entry *draft, rec *audit.Record) bool {
	if len(rec.Operations) == 0 && (rec.Lack.ReadOnly || !resemblesAnAPI(rec)) {
		return d.allowPath(entry, rec) // No api has read it.
	}
	entry.api = apiOf(rec)
	if entry.api == "" || !listsAllOperations(rec) || !d.allowPath(entry, rec) {
		return false
	}
	entry.caution = permitCaution(entry.api, rec.Operations)
	entry.methods = "" // The api's routes have their own.
	if rec.Lack.WholeModel {
		entry.paths = ""
	}

	var items []string
	for _, operation := range rec.Operations {
		if !isExactPermit(entry.api, operation) {
			return false
		}
		// Escapes keep a name from passing for another that looks like it.
		items = append(items, shellMarks.Replace(strconv.QuoteToASCII(operation)))
	}
	slices.Sort(items)
	entry.permit = strings.Join(slices.Compact(items), ", ")
	return len(entry.permit) <= maxPermitBytes
}

// shellMarks escapes, for YAML, what could run a command if a permit were pasted into a shell.
var shellMarks = strings.NewReplacer("$", `\x24`, "`", `\x60`, "!", `\x21`, "'", `\x27`, `\"`, `\x22`,
	";", `\x3b`, "&", `\x26`, "|", `\x7c`, "<", `\x3c`, ">", `\x3e`, "(", `\x28`, ")", `\x29`)

func resemblesAnAPI(rec *audit.Record) bool {
	path, err := url.PathUnescape(rec.Path)
	resembles := func(name string) bool {
		api := protocol.Named(name)
		return api.AnyPath && name == rec.API || !api.AnyPath && api.Resembles(path)
	}
	return err != nil || slices.ContainsFunc(protocol.Names(), resembles)
}

// apiOf returns the API that reads a record's request, or "". Where the record names none, the
// route tells: no two APIs share a POST, if an API with any path is taken to have its usual one.
func apiOf(rec *audit.Record) string {
	path, err := url.PathUnescape(rec.Path)
	if err != nil || rec.API == "" && rec.Method != http.MethodPost {
		return ""
	}
	for _, name := range protocol.Names() {
		api := protocol.Named(name)
		isMeant := name == rec.API || rec.API == "" && (!api.AnyPath || api.Resembles(path))
		if route := api.Route(rec.Method, path); isMeant && route != nil && route.Read != nil {
			return name
		}
	}
	return ""
}

// isExactPermit reports whether operation loads as a permit that matches only itself.
// A permit cannot escape a star, and the log writes stars in place of a secret.
func isExactPermit(api, operation string) bool {
	isUnfit := func(r rune) bool {
		return !unicode.IsPrint(r) || r == unicode.ReplacementChar || strings.ContainsRune(" *[", r)
	}
	if api == "git" && !strings.HasPrefix(operation, "refs/") {
		return false
	}
	return operation != "" && len(operation) <= maxOperationBytes &&
		!strings.ContainsFunc(operation, isUnfit)
}
