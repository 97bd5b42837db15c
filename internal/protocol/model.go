package protocol

import (
	"errors"
	"net/http"
	"strings"
)

// This file has what the APIs of several models do in the same way.

// errorKinds are a provider's names for the kinds of status with which the proxy answers.
type errorKinds struct{ invalid, forbidden, limited, failed string }

func (k errorKinds) of(status int) string {
	switch {
	case status == http.StatusForbidden:
		return k.forbidden
	case status == http.StatusTooManyRequests:
		return k.limited
	case status >= http.StatusInternalServerError:
		return k.failed
	}
	return k.invalid
}

// checkBetaQuery passes no query but that for a beta, which only adds keys and types. Those are judged.
func checkBetaQuery(query string) error {
	if query != "" && query != "beta=true" {
		return errors.New("the URL has a query other than beta=true")
	}
	return nil
}

var headerSeparators = strings.NewReplacer("_", "-", ".", "-")

// foldHeader gives a header's name in lower case, and reads _ and . as -, as CGI-style servers do.
func foldHeader(name string) string { return headerSeparators.Replace(strings.ToLower(name)) }

// unlessFalse returns a judge by which a key asks for its own name, unless it is false or left out.
func unlessFalse(key string) func(summary) string {
	return func(object summary) string {
		if value, isSet := object[key]; isSet && value != "false" {
			return key
		}
		return ""
	}
}
