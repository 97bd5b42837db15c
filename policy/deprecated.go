package policy

// API returns the name of [Admitted.Protocol], or "".
//
// Deprecated: use Protocol.
func (a Admitted) API() string {
	if api := a.Protocol(); api != nil {
		return api.Name
	}
	return ""
}

// ClientAPI returns the name of [Admitted.ClientProtocol], or "".
//
// Deprecated: use ClientProtocol.
func (a Admitted) ClientAPI() string {
	if api := a.ClientProtocol(); api != nil {
		return api.Name
	}
	return ""
}

// Deprecated: use HasOwnSecret.
func (a Admitted) Guarded() bool { return a.HasOwnSecret() }

// Deprecated: use HasAnySecret.
func (a Admitted) Masked() bool { return a.HasAnySecret() }

// Deprecated: use AllEntriesHaveLinks.
func (a Admitted) OnlyLinks() bool { return a.AllEntriesHaveLinks() }

// Deprecated: use AnyEntryHasLinks.
func (a Admitted) AnyLinks() bool { return a.AnyEntryHasLinks() }
