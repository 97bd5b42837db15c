// Package run holds the end-to-end tests of fetchgate run. They never run it as
// the machine's root, and their traffic goes only to servers of their own.
package run
