package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestWhichTunnelsAreInspected(t *testing.T) {
	const tunnel = "inspect: false"
	for _, tt := range []struct {
		text              string
		withCA, withoutCA bool
	}{
		{onHost(""), true, false},
		{onHost("methods: ['*']"), true, false},
		{onHost(tunnel), false, false},
		{onHost(tunnel + ", methods: ['*']"), false, false},
		{onHost("", tunnel, "methods: ['*']"), false, false},
		{onHost(tunnel, "ports: [1], inspect: true"), false, false},
		{onHost("ports: [1], "+tunnel, ""), true, false},
		{onHost("inspect: true"), true, true},
		{onHost("paths: [/]"), true, true},
		{onHost("", "methods: [GET]"), true, true},
		{onHost(tunnel, "methods: [GET]"), false, true},
		{onHost(tunnel, "paths: [/a]"), false, true},
		{onHost(tunnel, "inspect: true"), true, true},
		{onHost(tunnel) + "secrets: {KEY: a.example}", true, true},
		{"allow: [{host: '*', " + tunnel + "}, a.example]", true, false},
		{"mode: report", true, false},
	} {
		p := load(t, tt.text)
		for hasCA, want := range map[bool]bool{true: tt.withCA, false: tt.withoutCA} {
			view := p
			if !hasCA {
				view = p.WithoutCA()
			}
			admitted, err := admit(view, "", "https://a.example/")
			assert.Must(t, err)
			pinned, err := admitted.Pin(addrs(public))
			assert.Must(t, err)
			assert.Equal(t, fmt.Sprint(tt.text, " with a CA: ", hasCA), pinned.Inspected(), want)
			if want {
				assert.Equal(t, tt.text+" has inspected hosts", len(view.InspectedHosts()) > 0, true)
			} else {
				assert.Equal(t, tt.text+" in a tunnel", permit(view, "", "PUT / Upgrade"), "allow")
			}
		}
	}
}

func TestTunnelThatDoesNotOpenTheAddressLiftsNothing(t *testing.T) {
	admitted, err := admit(load(t, onHost("inspect: false", "addresses: [10.0.0.1]")), "", "https://a.example/")
	assert.Must(t, err)
	pinned, err := admitted.Pin(addrs("10.0.0.1"))
	assert.Must(t, err)
	assert.Equal(t, "inspected", pinned.Inspected(), true)
}

func TestOverruledTunnelWarns(t *testing.T) {
	const warning = "p.yml:3: a.example is inspected despite inspect: false, since it has a secret, or an entry with inspect: true"
	for text, want := range map[string]string{
		onHost("inspect: false", "methods: [GET]"):                                           "",
		onHost("inspect: false", "inspect: true"):                                            warning,
		onHost("inspect: false") + "secrets: {KEY: a.example}":                               warning,
		onHost("inspect: false") + "roles: {a: {allow: [{host: a.example, inspect: true}]}}": warning,
		onHost("inspect: false", "", "ports: [1], inspect: true"):                            "",
	} {
		assert.Equal(t, text, strings.Join(load(t, text).Warnings(), "\n"), want)
	}
}

func TestWithoutACAABareEntryIsATunnel(t *testing.T) {
	p := load(t, `allow: [a.example, api.anthropic.com, {host: b.example, methods: ['*']}]
roles: {r: {allow: [b.example, '*.c.example', {host: d.example, inspect: false}]}}
tests:
  - {url: "https://a.example/", method: POST, want: allow}
  - {url: "https://api.anthropic.com/v1/messages", want: allow}`)
	assert.Equal(t, "hosts that need a CA", fmt.Sprint(p.WithoutCA().InspectedHosts("r")), "[]")
	assert.Equal(t, "open hosts", fmt.Sprint(p.OpenWithoutCA()), "[*.c.example a.example api.anthropic.com]")
	for _, result := range p.WithoutCA().Test() {
		assert.Equal(t, result.URL+" passed without a CA", result.Passed, true)
	}
	withCA := p.Test()
	assert.Contains(t, "with a CA", withCA[0].Why, "an entry without methods only reads")
	assert.Contains(t, "with a CA", withCA[1].Why, "an entry that only names a model's host has its api")
}

func TestWhichNamesAwaitARequest(t *testing.T) {
	for entry, want := range map[string]bool{
		"'*'":                         true,
		"'*.a.example'":               true,
		"{host: '*', methods: ['*']}": true,
		"{host: '*', inspect: false}": false,
		"'*', b.a.example":            false,
	} {
		admitted, err := admit(load(t, "allow: ["+entry+"]"), "", "https://b.a.example/")
		assert.Must(t, err)
		assert.Equal(t, entry, admitted.NameAwaitsRequest(), want)
	}
}
