// Package checkout tests fetchgate run in a git checkout: that git works, that logins and .env
// files stay hidden, and that the command can plant nothing that runs later.
package checkout
