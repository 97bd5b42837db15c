package flow

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// JudgeTunnel judges a tunnel, and counts it against its role's limits.
func (f *Flow) JudgeTunnel(ctx context.Context) error {
	err := f.judge(f.countUsage, func(admitted policy.Admitted) ([]netip.Addr, error) {
		return f.lookUpUnlessPutOff(ctx, admitted)
	})
	f.opaque = err == nil && !f.putOff && !f.verdict.Pinned.Inspected()
	return err
}

// JudgeRequest reads and judges a request, and counts it against its role's limits.
func (f *Flow) JudgeRequest(r *http.Request) error {
	if f.tunnel != nil {
		// Even a refusal's record shows where the tunnel leads.
		f.resolved = f.tunnel.answer()
	}
	err := f.readRequest(r)
	if f.tunnel != nil {
		// The host has passed already, so the screen comes before all else.
		err = cmp.Or(f.table.screen(f, r), err)
	}
	if err != nil {
		return err
	}
	listed := func() error {
		if f.tunnel == nil {
			if err := f.table.screen(f, r); err != nil {
				return err
			}
		}
		return f.countUsage()
	}
	return f.judge(listed, func(admitted policy.Admitted) ([]netip.Addr, error) {
		if err := f.countHead(r); err != nil {
			return nil, err
		}
		return f.lookUpUnlessPutOff(r.Context(), admitted)
	})
}

var errPutOff = errors.New("the lookup is put off")

// lookUpUnlessPutOff keeps a name that the client may have made up away from DNS.
func (f *Flow) lookUpUnlessPutOff(ctx context.Context, admitted policy.Admitted) ([]netip.Addr, error) {
	if f.resolved == nil && admitted.OnlyLinks() {
		f.putOff = true
		return nil, errPutOff
	}
	return f.resolveOnce(ctx, admitted)
}

// LookupIsPutOff reports whether the flow has passed without its addresses.
func (f *Flow) LookupIsPutOff() bool { return f.putOff }

// FinishLookup runs the address checks of a request that has passed all others without them.
func (f *Flow) FinishLookup(ctx context.Context) error {
	if !f.putOff {
		return nil
	}
	question := f.questionAfterFilters()
	question.Lookup = func(admitted policy.Admitted) ([]netip.Addr, error) {
		if f.IsFetch() {
			// With the tunnel's answer, the choice of tunnel would show in DNS and in the address.
			return f.lookUp(ctx, admitted)
		}
		return f.resolveOnce(ctx, admitted)
	}
	verdict, err := f.rules.Policy.Judge(question)
	f.putOff = false
	f.verdict = verdict
	f.resolved = verdict.Resolved
	return err
}

// resolveOnce gives all the requests of a tunnel the first answer for its name.
func (f *Flow) resolveOnce(ctx context.Context, admitted policy.Admitted) ([]netip.Addr, error) {
	if f.resolved != nil {
		return f.resolved, nil
	}
	answer, err := f.lookUp(ctx, admitted)
	if err != nil || f.tunnel == nil {
		return answer, err
	}
	f.tunnel.mu.Lock()
	defer f.tunnel.mu.Unlock()
	if f.tunnel.resolved == nil {
		f.tunnel.resolved = answer
	}
	return f.tunnel.resolved, nil
}

func (f *Flow) answer() []netip.Addr {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.resolved
}

func (f *Flow) judge(
	listed func() error, lookup func(policy.Admitted) ([]netip.Addr, error),
) error {
	question := f.question()
	question.Listed = listed
	question.Lookup = lookup
	verdict, err := f.rules.Policy.Judge(question)
	if verdict.Resolved != nil {
		f.resolved = verdict.Resolved
	}
	f.verdict = verdict
	if errors.Is(err, errPutOff) {
		return nil
	}
	return err
}

// JudgeContent judges a request again, with what a filter has found in it.
func (f *Flow) JudgeContent(content policy.Content) error {
	f.request.Content = &content
	verdict, err := f.judgeAgain(f.rules)
	f.verdict = verdict
	return err
}

func (f *Flow) question() policy.Question {
	return policy.Question{Role: f.identity.Role, Target: f.target, Request: f.request}
}

// questionAfterFilters is for when no filter will look at the request again.
func (f *Flow) questionAfterFilters() policy.Question {
	question := f.question()
	if f.request != nil && f.request.Content == nil {
		// No filter has read the request, so no entry that needs one can admit it.
		unread := *f.request
		unread.Content = &policy.Content{}
		question.Request = &unread
	}
	return question
}

// countUsage counts the flow against its role's limits, until it ends.
func (f *Flow) countUsage() error {
	usage := f.table.quotas.Usage(f.identity.Role)
	count := usage.OpenConnection
	if f.tunnel != nil {
		count = usage.CountRequest
	}
	if err := f.table.countOrEvict(usage, count); err != nil {
		return err
	}
	f.usage = usage
	return nil
}

// countHead counts a request's head as an upload, since it can carry data too. It
// refuses a request that is known not to fit, while the client can still be told.
func (f *Flow) countHead(r *http.Request) error {
	size := len(r.Method) + len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	limit := f.usage.UploadLimit()
	body := max(r.ContentLength, 0)
	if limit > 0 && body > limit-int64(size) {
		return quota.ErrUploadTooLarge
	}
	if limit > 0 && body > limit-int64(size)-f.client.uploaded.Load() {
		return quota.ErrUploadLimit
	}
	if !f.CountUpload(size) {
		return quota.ErrUploadLimit
	}
	return nil
}

func (f *Flow) lookUp(ctx context.Context, admitted policy.Admitted) ([]netip.Addr, error) {
	// A DNS query can carry data too, so none is sent while nothing can be logged.
	if err := f.table.log.Err(); err != nil {
		return nil, auditFailure(err)
	}
	if admitted.Route() == policy.ByName {
		return []netip.Addr{}, nil // Nil would mean that the lookup is still to come.
	}
	answer, err := f.table.lookup(ctx, admitted)
	if err == nil {
		return answer, nil
	}
	if ctx.Err() != nil {
		return nil, ClientClosed("the lookup", nil)
	}
	if _, explained := errors.AsType[*policy.Refusal](err); !explained {
		return nil, &policy.Refusal{Reason: policy.DNSFailure, Detail: err.Error()}
	}
	return nil, err
}

// judgeAgain judges the flow under rules, with the addresses that it has.
func (f *Flow) judgeAgain(rules *Rules) (policy.Verdict, error) {
	if err := rules.Logins.Recheck(f.identity); err != nil {
		return policy.Verdict{}, err
	}
	question := f.questionAfterFilters()
	if f.resolved != nil {
		question.Lookup = func(policy.Admitted) ([]netip.Addr, error) { return f.resolved, nil }
	}
	verdict, err := rules.Policy.Judge(question)
	if err != nil {
		return verdict, err
	}
	// What has passed unread cannot be made to meet rules that need it read.
	nowInspected := f.opaque && verdict.Pinned.Inspected()
	nowGuarded := f.request != nil && verdict.Admitted.Guarded() && !f.verdict.Admitted.Guarded()
	nowMasked := f.request != nil && verdict.Admitted.Masked() && !f.verdict.Admitted.Masked()
	if nowInspected || nowGuarded || nowMasked {
		return verdict, &policy.Refusal{Reason: audit.Revoked}
	}
	return verdict, nil
}

// adoptCurrentRules replaces the verdict if the rules have changed since it was given.
// Once the flow is open, it must be called with the lock held.
func (f *Flow) adoptCurrentRules() error {
	current := f.table.rules.Load()
	if current == f.rules {
		return nil
	}
	verdict, err := f.judgeAgain(current)
	f.rules = current
	f.verdict = verdict
	return err
}

// cutIfRevoked cuts an open flow that the current rules refuse.
func (f *Flow) cutIfRevoked() {
	f.mu.Lock()
	err := f.adoptCurrentRules()
	f.mu.Unlock()
	if err != nil {
		f.Cut(audit.Revoked)
	}
}
