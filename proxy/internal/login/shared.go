package login

import (
	"maps"
	"slices"

	"github.com/fetchgate/fetchgate/policy"
)

// This file finds the tokens that more than one role has. A client names its own role, so
// whoever holds such a token could choose. It therefore logs in as none.

// CheckDistinct returns an error if two roles have one token.
func (l Logins) CheckDistinct() error {
	for _, err := range l.shared() {
		return err
	}
	return nil
}

// shared returns an error for each token that more than one role has.
func (l Logins) shared() map[digest]error {
	owners := map[digest]string{}
	shared := map[digest]error{}
	for _, role := range l.Roles() {
		for _, token := range l.tokensOf(role) {
			if other, taken := owners[token]; taken {
				shared[token] = policy.SharedTokenError(other, role)
			}
			owners[token] = role
		}
	}
	return shared
}

func (l Logins) tokensOf(role string) []digest {
	if f := l.files[role]; f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.Collect(maps.Keys(f.tokens))
	}
	return []digest{l.tokens[role]}
}

// isShared reports whether another role has the token of identity. Files are asked at each
// login, because a token works as soon as it is in one.
func (l Logins) isShared(identity Identity) bool {
	if len(l.files) == 0 {
		return false // Variables cannot change after CheckDistinct.
	}
	for role, token := range l.tokens {
		if role != identity.Role && token == identity.token {
			return true
		}
	}
	for role, f := range l.files {
		if role != identity.Role && f.holds(identity.token) {
			return true
		}
	}
	return false
}

// noteShared adds to news the tokens that have become shared since its last call.
func (l Logins) noteShared(news *News) {
	if len(l.files) == 0 {
		return
	}
	now := l.shared()
	for token, err := range now {
		if l.reported[token] == nil {
			news.Removed = true
			news.Shared = append(news.Shared, err)
		}
	}
	clear(l.reported)
	maps.Copy(l.reported, now)
}
