package git

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// everydayKeys are a user's tastes. No value of one runs a program or names a place.
var everydayKeys = strings.Fields(`
	user.name user.email author.name author.email committer.name committer.email init.defaultbranch
	core.autocrlf core.eol core.safecrlf core.quotepath core.whitespace core.abbrev core.commentchar
	pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune
	merge.conflictstyle merge.ff rebase.autostash rebase.autosquash rebase.updaterefs rerere.enabled
	diff.algorithm diff.renames branch.autosetuprebase branch.sort tag.sort log.date color.ui`)

// layoutKeys are as harmless, and describe one repository.
var layoutKeys = strings.Fields(`
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
	core.precomposeunicode core.symlinks core.longpaths core.compression core.untrackedcache
	core.sparsecheckout core.sparsecheckoutcone core.sharedrepository core.excludesfile index.sparse
	extensions.objectformat extensions.worktreeconfig extensions.relativeworktrees
	gc.auto gc.autodetach gc.reflogexpire gc.reflogexpireunreachable gc.worktreepruneexpire maintenance.auto
	receive.denycurrentbranch receive.denynonfastforwards http.postbuffer http.receivepack
	remote.*.fetch remote.*.tagopt remote.*.mirror remote.*.prune remote.*.gh-resolved
	submodule.active submodule.*.path submodule.*.branch submodule.*.ignore submodule.*.shallow
	submodule.*.fetchrecursesubmodules`)

// progressKeys are harmless too, and record what ordinary commands have done.
var progressKeys = strings.Fields(`
	branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base
	submodule.*.active lfs.repositoryformatversion lfs.*.access lfs.*.locksverify`)

// urlKeys are harmless with a [plainURL].
var urlKeys = []string{"remote.*.url", "remote.*.pushurl", "branch.*.remote", "branch.*.pushremote", "submodule.*.url"}

// lfsValues are what "git lfs install" writes.
var lfsValues = map[string][]string{
	"filter.lfs.clean":    {"git-lfs clean -- %f"},
	"filter.lfs.smudge":   {"git-lfs smudge -- %f", "git-lfs smudge --skip -- %f"},
	"filter.lfs.process":  {"git-lfs filter-process", "git-lfs filter-process --skip"},
	"filter.lfs.required": {"true"},
}

// harmlessValues are the only such values of their keys.
var harmlessValues = map[string][]string{
	"core.fsmonitor":        {"false"},
	"core.hookspath":        {os.DevNull},
	"extensions.refstorage": {"files", "reftable"},
	"submodule.*.update":    {"checkout", "rebase", "merge", "none"},
}

// HookNames are the files that git runs from a folder of hooks.
var HookNames = strings.Fields(`
	applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive
	post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate
	fsmonitor-watchman p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`)

var (
	knownScheme = regexp.MustCompile(`^(https?|ssh|git|file)://[^-]`)
	// lfsHook allows any message in which the shell expands nothing.
	lfsHook = regexp.MustCompile(`^#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo|printf) >&2` +
		`( "([\w %'.,/()-]|\\n)*")+; exit 2; \}\ngit lfs (pre-push|post-checkout|post-commit|post-merge) "\$@"\n?$`)
)

// plainURL reports whether git reaches a remote by itself, and not through a helper that the URL names.
func plainURL(url string) bool {
	if strings.Contains(url, "://") {
		before, _, _ := strings.Cut(url, "://")
		return !strings.Contains(before, ":") && knownScheme.MatchString(url)
	}
	return !strings.Contains(url, "::") && !strings.HasPrefix(url, "-")
}

func (s Setting) isLFSFilter() bool { return slices.Contains(lfsValues[s.Key], s.Value) }

// IsHarmless reports whether a setting makes git run nothing, and write nowhere else.
func (s Setting) IsHarmless() bool {
	form := s.Form()
	switch {
	case slices.Contains(urlKeys, form):
		return plainURL(s.Value)
	case slices.Contains(signingKeys, form):
		return isOff(s.Value)
	}
	return slices.Contains(everydayKeys, form) || slices.Contains(layoutKeys, form) ||
		slices.Contains(progressKeys, form) || slices.Contains(harmlessValues[form], s.Value) ||
		s.isLFSFilter() || strings.HasPrefix(form, "advice.")
}

// MayJoin reports whether a command's setting may be added to a config of the user's. It must
// be harmless, and also change neither who the user is nor where their work goes.
func (s Setting) MayJoin(c Config) bool {
	switch form := s.Form(); form {
	case "branch.*.remote":
		return s.Value == "." || c.Get("remote."+s.Value+".url") != ""
	case "submodule.*.url":
		return s.IsHarmless() && c.Get(s.Key) == ""
	case "submodule.*.update":
		return s.IsHarmless()
	default:
		return slices.Contains(progressKeys, form) || s.isLFSFilter() && c.Get(s.Key) == ""
	}
}

// MayLeave reports whether a command may remove a setting of the user's, as git does along
// with a branch or a submodule.
func (s Setting) MayLeave() bool {
	return strings.HasPrefix(s.Form(), "branch.*.") || strings.HasPrefix(s.Form(), "submodule.*.")
}

// IsLFSHook reports whether text is one of the hooks that Git LFS installs.
func IsLFSHook(text []byte) bool { return lfsHook.Match(text) }
