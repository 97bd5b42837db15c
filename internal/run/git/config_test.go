package git

import (
	"errors"
	"slices"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func parse(t *testing.T, text string) Config {
	t.Helper()
	config, err := ParseConfig([]byte(text))
	if errors.Is(err, ErrNoProgram) {
		t.Skip(err)
	}
	assert.Must(t, err)
	return config
}

func TestGitReadsBackWhatIsWritten(t *testing.T) {
	want := Config{
		{"core.bare", "false"},
		{`branch.a"] \ .B.merge`, " \"x\" # \\ ; \t\xff\r\n[core]\nfsmonitor = run "},
		{"remote..url", ""},
		{"core.bare", "true"},
	}
	if got := parse(t, want.Text()); !slices.Equal(got, want) {
		t.Errorf("git read %q, want %q", got, want)
	}
}

func TestWithoutLogins(t *testing.T) {
	got := parse(t, `
		[remote "a"]
			url = https://SECRET@site.test/a@b
			url = ssh://git@site.test/a
			url = ftp://ada:SECRET@x@site.test/a
			proxy = ada:SECRET@proxy.test
		[lfs "HTTPS://ada:SECRET@site.test/lfs"]
			access = basic
		[alias]
			up = -c http.extraHeader='Authorization: SECRET' push
		[sendemail]
			smtpPass = SECRET
		[branch "token"]
			remote = a`).WithoutLogins()
	want := Config{
		{"remote.a.url", "https://site.test/a@b"},
		{"remote.a.url", "ssh://git@site.test/a"},
		{"remote.a.url", "ftp://site.test/a"},
		{"lfs.HTTPS://site.test/lfs.access", "basic"},
		{"branch.token.remote", "a"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIsHarmless(t *testing.T) {
	for setting, want := range map[Setting]bool{
		{"remote.origin.url", "https://site.test/x"}:       true,
		{"remote.origin.url", "git@site.test:x"}:           true,
		{"remote.origin.url", "../x"}:                      true,
		{"remote.origin.url", "ext::sh -c x"}:              false,
		{"remote.origin.url", "helper::https://site.test"}: false,
		{"remote.origin.url", "helper://site.test"}:        false,
		{"remote.origin.url", "ssh://-oProxyCommand=x/y"}:  false,
		{"remote.origin.vcs", "helper"}:                    false,
		{"filter.lfs.clean", "git-lfs clean -- %f"}:        true,
		{"filter.lfs.clean", "git-lfs clean -- %f; x"}:     false,
		{"submodule.x.update", "rebase"}:                   true,
		{"submodule.x.update", "!x"}:                       false,
		{"lfs.customtransfer.x.path", "x"}:                 false,
		{"core.x.bare", "true"}:                            false,
	} {
		assert.Equal(t, setting.Key+" = "+setting.Value, setting.IsHarmless(), want)
	}
}

func TestIsLFSHook(t *testing.T) {
	hook := func(message string) []byte {
		return []byte("#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { " + message + "; exit 2; }\ngit lfs pre-push \"$@\"\n")
	}
	for message, want := range map[string]bool{
		`echo >&2 "\nRemove '.git/hooks/pre-push'.\n"`:                    true,
		`printf >&2 "\n%s\n\n" "It is in 'core.hookspath' (usually so)."`: true,
		`echo >&2 "$(x)"`:     false,
		"echo >&2 \"`x`\"":    false,
		`echo >&2 "a"; x "b"`: false,
		`echo >&2 "a\" "; x"`: false,
	} {
		assert.Equal(t, message, IsLFSHook(hook(message)), want)
	}
}
