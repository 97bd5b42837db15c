package flow

import (
	"context"
	"net/http"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// This file has the steps that judge a flow, in the order in which the proxy takes them.

// Admit checks the target against the policy's lists.
func (f *Flow) Admit() error {
	admitted, err := f.rules.Policy.Admit(f.identity.Role, f.target)
	f.verdict = policy.Verdict{Admitted: admitted}
	return err
}

// Charge counts the flow against its role's rate and connections, until it ends.
func (f *Flow) Charge() error {
	usage := f.table.Quotas.Usage(f.identity.Role)
	var err error
	if f.InTunnel() {
		err = usage.CountRequest()
	} else {
		err = f.table.openOrEvict(usage)
	}
	if err == nil {
		f.Usage = usage
	}
	return err
}

// Permit checks a request's method, path and traits.
func (f *Flow) Permit() (err error) {
	f.verdict, err = f.verdict.Permit(*f.request)
	return err
}

// ChargeHead counts a request's head as an upload, since it can carry data too. It
// refuses a request that is known not to fit, while the client can still be told.
func (f *Flow) ChargeHead(r *http.Request) error {
	size := len(r.Method) + len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	limit := f.Usage.UploadLimit()
	body := max(r.ContentLength, 0)
	if limit > 0 && body > limit-int64(size) {
		return quota.ErrUploadTooLarge
	}
	wouldExceed := limit > 0 && body > limit-int64(size)-f.client.uploaded.Load()
	if wouldExceed || !f.CountUpload(size) {
		return quota.ErrUploadLimit
	}
	return nil
}

// PermitCredential judges a request again, now that a filter has found a credential in it.
func (f *Flow) PermitCredential(where string) error {
	f.request.Credential = where
	return f.Permit()
}

// PermitContent judges a request again, with what a filter has found in it.
func (f *Flow) PermitContent(content policy.Content) (err error) {
	f.request.Content = &content
	f.verdict, err = f.judgeAgain(f.rules)
	return err
}

// MayResolveEarly is false while the name may be one that the client has made up. Such a
// name stays away from DNS until the filters have passed a request for it.
func (f *Flow) MayResolveEarly() bool {
	return f.IsResolved() || !f.verdict.Admitted.NameAwaitsRequest()
}

// IsResolved reports whether the target's name has been looked up.
func (f *Flow) IsResolved() bool { return f.resolved.Addrs != nil }

// ResolveAndPin finds the target's addresses, and checks each of them.
func (f *Flow) ResolveAndPin(ctx context.Context) (err error) {
	if !f.IsResolved() {
		if f.resolved, err = f.resolve(ctx); err != nil {
			return err
		}
	}
	f.verdict, err = f.verdict.Pin(f.resolved)
	f.opaque = err == nil && f.event == audit.Connect && !f.verdict.Pinned.Inspected()
	return err
}

// ResolveAndPinLate is ResolveAndPin for a request that has passed the filters.
func (f *Flow) ResolveAndPinLate(ctx context.Context) (err error) {
	if f.verdict, err = f.rules.Policy.Judge(f.finalQuestion()); err != nil {
		return err
	}
	return f.ResolveAndPin(ctx)
}

// finalQuestion is what a policy is asked once no filter will look at the request again.
func (f *Flow) finalQuestion() policy.Question {
	question := policy.Question{
		Role: f.identity.Role, Target: f.target, Request: f.request,
		Resolved: f.resolved.Addrs, Aliases: f.resolved.Aliases,
	}
	if f.request != nil && f.request.Content == nil {
		// No filter has read the request, so no entry that needs one can admit it.
		unread := *f.request
		unread.Content = &policy.Content{}
		question.Request = &unread
	}
	return question
}

// judgeAgain judges the flow under rules, with the addresses that it has.
func (f *Flow) judgeAgain(rules *Rules) (policy.Verdict, error) {
	if err := rules.Logins.Recheck(f.identity); err != nil {
		return policy.Verdict{}, err
	}
	verdict, err := rules.Policy.Judge(f.finalQuestion())
	if err != nil {
		return verdict, err
	}
	// What has passed unread cannot be made to meet rules that need it read.
	nowInspected := f.opaque && verdict.Pinned.Inspected()
	gainedOwnSecret := f.request != nil && verdict.Admitted.HasOwnSecret() && !f.verdict.Admitted.HasOwnSecret()
	gainedAnySecret := f.request != nil && verdict.Admitted.HasAnySecret() && !f.verdict.Admitted.HasAnySecret()
	gainedAPI := f.request != nil && verdict.Admitted.RefusesCredentials() && !f.verdict.Admitted.RefusesCredentials()
	if nowInspected || gainedOwnSecret || gainedAnySecret || gainedAPI {
		return verdict, &policy.Refusal{Reason: policy.Revoked}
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
		f.Cut(policy.Revoked)
	}
}
