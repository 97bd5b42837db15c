// Package protocol knows the APIs that an entry's api key can name: their routes,
// and what a request on each would do. It has no network, and decides nothing.
//
// Each API has all its rules in api_NAME.go, and a long allowlist beside that in api_NAME_shapes.go.
// Git LFS is in api_git.go. A new rule for an API goes there: a request that it should take is a
// [Route], and what a body may hold is decided by that route's Read function. For a new API,
// write api_NAME.go with its [Protocol], and list that in all, below.
//
// reading.go has the POSTs that an entry admits without any api. model.go has what the models'
// APIs share. json.go, shape*.go and form.go are tools for reading JSON bodies, and hold no API's rules.
package protocol

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var all = []*Protocol{anthropic, gemini, git, graphQL, mcp, openAI}

// A Protocol is one kind of API.
type Protocol struct {
	Name      string
	Routes    []Route
	AnyPrefix bool // A route's path may be the end of a longer one.
	// Versions, if set, are the first segments of which one comes before each route's path.
	Versions []string
	// HasVerbs says that what follows a path's last colon names an action, as in Google's APIs.
	HasVerbs bool
	// AnyPath says that a server chooses its own path, which the entry's paths must then give.
	// The routes have the usual one.
	AnyPath bool
	// Prefixes start operations of other kinds. Only a permit that starts the same way matches one.
	Prefixes []string
	// CheckPermit, if set, refuses an item of an entry's permit that could match no operation.
	CheckPermit func(pattern string) error
	// Hosts are the provider's own, if this is a model's API. An entry that only names one gets the API.
	Hosts []string
	// KeyVariables are those in which the provider's clients look for a credential.
	KeyVariables []string
	// KeyQuery, if set, is the query key in which the provider takes that credential too.
	KeyQuery string
	// Alternatives says, by operation, how a client can do without it.
	Alternatives map[string]string
	// ErrorBody puts a message into the JSON that the protocol's clients show with this status.
	// It is nil if they show plain text, or nothing.
	ErrorBody func(status int, message string) []byte
	// ForbiddenStatus, if set, is sent in place of 403.
	ForbiddenStatus int
	// Answerer, if set, returns how to answer a refused request with this body, or nil for ErrorBody.
	Answerer func(header http.Header, body []byte) Answer
}

// An Answer puts a message into JSON that is sent with the status 200, for clients that take
// any other for a failure of the whole connection.
type Answer func(message string) []byte

// Named returns the protocol with this name, or nil.
func Named(name string) *Protocol {
	for _, p := range all {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Models returns the protocols that have Hosts.
func Models() []*Protocol {
	return slices.DeleteFunc(slices.Clone(all), func(p *Protocol) bool { return p.Hosts == nil })
}

// OfHost returns the model API whose own host this is, or nil.
func OfHost(host string) *Protocol {
	for _, p := range all {
		if slices.Contains(p.Hosts, host) {
			return p
		}
	}
	return nil
}

// Names returns the names of all protocols.
func Names() []string {
	var names []string
	for _, p := range all {
		names = append(names, p.Name)
	}
	return names
}

// maxBodyBytes is the most that Anthropic's API takes.
const maxBodyBytes = 32 << 20

// A Route is a request that belongs to a protocol.
type Route struct {
	Method string
	Path   string // It is in lower case. A last segment of * stands for any one.
	Verb   string // It follows the path, with its colon, in a protocol that has verbs.

	// MaxBytes is how much of a body Read may ask for. Unless it is 0, the caller first
	// decompresses a gzipped body, all of which must then fit.
	MaxBytes int
	// Read returns what a request would do beyond the harmless, in the words of
	// permit. An error means that no permit can admit it. Nil passes any request.
	Read func(Input) (operations []string, err error)
}

// Route returns the route with exactly this method and decoded path, or nil.
func (p *Protocol) Route(method, path string) *Route {
	path, verb := p.cutVerb(path)
	for i := range p.Routes {
		if route := &p.Routes[i]; route.Method == method && route.Verb == verb && (p.AnyPath || p.hasPath(route, path)) {
			return route
		}
	}
	return nil
}

// cutVerb splits a path before its verb, if it has one.
func (p *Protocol) cutVerb(path string) (resource, verb string) {
	if colon := strings.LastIndexAny(path, ":/"); p.HasVerbs && colon >= 0 && path[colon] == ':' {
		return path[:colon], path[colon:]
	}
	return path, ""
}

func (p *Protocol) hasPath(r *Route, path string) bool {
	if p.Versions != nil {
		i := slices.IndexFunc(p.Versions, func(version string) bool { return strings.HasPrefix(path, version+"/") })
		if i < 0 {
			return false
		}
		path = path[len(p.Versions[i]):]
	}
	if parent, hasStar := strings.CutSuffix(r.Path, "*"); hasStar {
		segment, isBelow := strings.CutPrefix(path, parent)
		return isBelow && segment != "" && !strings.Contains(segment, "/")
	}
	return path == r.Path || p.AnyPrefix && strings.HasSuffix(path, r.Path)
}

// Resembles reports whether a lenient origin might take a decoded path for one of
// the routes: in another letter case, or with a trailing slash or an extension.
func (p *Protocol) Resembles(path string) bool {
	path = strings.TrimRight(strings.ToLower(strings.ToUpper(path)), "/. ")
	path, verb := p.cutVerb(path)
	verb, _, _ = strings.Cut(verb, ".")
	lastSegment := strings.LastIndexByte(path, '/') + 1
	if dot := strings.IndexByte(path[lastSegment:], '.'); dot >= 0 {
		path = strings.TrimRight(path[:lastSegment+dot], "/ ")
	}
	return slices.ContainsFunc(p.Routes, func(r Route) bool {
		return strings.EqualFold(r.Verb, verb) && p.hasPath(&r, path)
	})
}

// DescribeRoutes lists the routes for a message.
func (p *Protocol) DescribeRoutes() string {
	prefix := ""
	if p.AnyPrefix {
		prefix = "..."
	}
	var routes []string
	for _, r := range p.Routes {
		if p.AnyPath {
			r.Path = ""
		}
		routes = append(routes, r.Method+" "+prefix+r.Path+r.Verb)
	}
	if p.Versions != nil {
		return strings.Join(routes, ", ") + ", each under " + strings.Join(p.Versions, " or ")
	}
	return strings.Join(routes, ", ")
}

// An Input is what a route reads.
type Input struct {
	Path  string // decoded
	Query string // without its question mark
	// Header goes on to the origin. Read may correct its Content-Type to what was judged.
	Header http.Header
	Body   Body
}

// A Body gives the start of a request's body, which stays there for the origin.
type Body interface {
	// Peek returns the first n bytes, or all if there are fewer. n must not be
	// above the route's MaxBytes.
	Peek(n int) ([]byte, error)
	// All returns the whole body, and fails if it is above the route's MaxBytes.
	All() ([]byte, error)
}

var errQuery = errors.New("the URL has a query, which this route does not take")

// requireType keeps an origin from parsing a body in another way than it was judged.
func requireType(header http.Header, want string) error {
	if !hasType(header, want) {
		return fmt.Errorf("the Content-Type is not %s", want)
	}
	return nil
}

// hasType reports whether a request has just this Content-Type, in UTF-8.
func hasType(header http.Header, want string) bool {
	values := header["Content-Type"]
	if len(values) != 1 {
		return false
	}
	mediaType, parameter, _ := strings.Cut(strings.ToLower(values[0]), ";")
	parameter = strings.ReplaceAll(strings.TrimSpace(parameter), `"`, "")
	return strings.TrimSpace(mediaType) == want && (parameter == "" || parameter == "charset=utf-8")
}

const (
	// maxOperations bounds what one request can put in a record.
	maxOperations = 100
	maxNameBytes  = 64
)

var (
	errOddName        = errors.New("the body has a name that is long, or has unusual characters")
	errManyOperations = fmt.Errorf("the body has more than %d different operations", maxOperations)
)

// An operationList holds distinct names, in the order in which they were found.
type operationList []string

// add takes a name from a body. It must be plain, as it is logged and offered for permit.
func (l *operationList) add(name string) error {
	if !isPlainName(name) {
		return errOddName
	}
	if slices.Contains(*l, name) {
		return nil
	}
	if len(*l) >= maxOperations {
		return errManyOperations
	}
	*l = append(*l, strings.Clone(name))
	return nil
}

func isPlainName(name string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	return name != "" && len(name) <= maxNameBytes && strings.Trim(name, plain) == ""
}
