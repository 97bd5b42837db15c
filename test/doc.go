// Package test holds the end-to-end tests, which run the built binaries as a
// user would. Their traffic stays on loopback.
package test
