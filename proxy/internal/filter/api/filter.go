// Package api reads the requests that an entry with api admits, and has the policy
// judge what they would do. Each API's routes and grammar are in package protocol.
// This package only holds a body in memory for as long as that reads it.
package api

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

const (
	maxSmallCallBytes = 4 << 20
	smallBudgetBytes  = 64 << 20
	largeBudgetBytes  = 128 << 20
)

// A Filter holds the memory that all the bodies being read share. Calls that are known to
// be small have a budget of their own, so that they never wait for large ones.
type Filter struct{ small, large *budget.Budget }

// NewFilter returns a Filter with all of its memory free.
func NewFilter() *Filter {
	return &Filter{small: budget.New(smallBudgetBytes), large: budget.New(largeBudgetBytes)}
}

func (f *Filter) budgetFor(r *forward.Outgoing) *budget.Budget {
	if r.Length >= 0 && r.Length <= maxSmallCallBytes {
		return f.small
	}
	return f.large
}

// Filter implements [forward.Filter]. The origin gets no byte until the verdict is in.
func (f *Filter) Filter(r *forward.Outgoing) (forward.Reply, error) {
	admitted := r.Flow.Admitted()
	api := admitted.Protocol()
	if api == nil {
		return forward.Reply{}, nil
	}
	content := policy.Content{Protocol: api}
	// The policy has admitted the request for its route, so the path is well-formed.
	path, err := url.PathUnescape(admitted.Target().Path())
	if err != nil {
		return forward.Reply{}, err
	}
	route := api.Route(r.Method, path)
	if route.Read == nil {
		return forward.Reply{}, r.Flow.PermitContent(content)
	}
	if route.MaxBytes > 0 && r.Header["Content-Encoding"] != nil && !isGzip(r.Header) {
		content.Fault = "the body has a Content-Encoding other than gzip"
		return forward.Reply{}, asUnsupported(r.Flow.PermitContent(content))
	}
	held, err := f.read(r, route, path, &content)
	if err != nil {
		return forward.Reply{}, err
	}
	err = r.Flow.PermitContent(content)
	if refusal, refused := errors.AsType[*policy.Refusal](err); refused && api.Answerer != nil {
		answered := *refusal
		answered.Answer = api.Answerer(r.Header, held)
		err = &answered
	}
	return forward.Reply{}, err
}

// read fills in content, and returns what it has read of the body. It fails only if the client
// does not deliver that.
func (f *Filter) read(r *forward.Outgoing, route *protocol.Route, path string, content *policy.Content) ([]byte, error) {
	if r.Body == nil {
		r.Body = http.NoBody
	}
	isCompressed := route.MaxBytes > 0 && isGzip(r.Header)
	// A body that is too large even while compressed is left to be refused unread.
	if isCompressed && r.Length <= int64(route.MaxBytes) {
		// The origin gets the text that was judged, since decoders differ.
		r.Header.Del("Content-Encoding")
		r.Body = &gzipBody{source: watchedReader{reader: r.Body}}
		r.Length = -1
	}
	body := &body{request: r, limit: route.MaxBytes, budget: f.budgetFor(r)}
	var operations []string
	var fault error
	if isCompressed {
		// Even a push is held whole, since a small body can unpack to a huge one.
		_, fault = body.All()
	}
	if fault == nil {
		_, query, _ := strings.Cut(r.URI, "?")
		operations, fault = route.Read(protocol.Input{Path: path, Query: query, Header: r.Header, Body: body})
	}
	if err := body.handOver(); err != nil {
		return nil, err
	}
	if fault != nil {
		content.Fault = fault.Error()
	} else {
		content.Operations = operations
	}
	return body.held, nil
}

func isGzip(header http.Header) bool {
	encodings := header["Content-Encoding"]
	return len(encodings) == 1 && strings.EqualFold(encodings[0], "gzip")
}

// asUnsupported gives a refusal the status on which clients send the body again, plain.
func asUnsupported(err error) error {
	refusal, refused := errors.AsType[*policy.Refusal](err)
	if !refused {
		return err
	}
	unsupported := *refusal
	unsupported.Response.Status = http.StatusUnsupportedMediaType
	return &unsupported
}

var errBadGzip = &policy.Refusal{
	Reason: policy.OperationNotAllowed,
	Detail: "the body is not valid gzip",
}

// A gzipBody decompresses a request's body.
type gzipBody struct {
	source  watchedReader
	decoder *gzip.Reader
}

func (b *gzipBody) Read(p []byte) (n int, err error) {
	if b.decoder == nil {
		b.decoder, err = gzip.NewReader(&b.source)
	}
	if err == nil {
		n, err = b.decoder.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) && !b.source.failed {
		return n, errBadGzip
	}
	return n, err
}

// A watchedReader tells a client that broke off from one that sent half a gzip stream.
// The decoder's error is the same for both.
type watchedReader struct {
	reader io.Reader
	failed bool
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failed = true
	}
	return n, err
}
