// Package soak runs the built proxy under load and faults, on loopback. It runs
// a short form unless FETCHGATE_SOAK=full, which needs 20,000 file descriptors.
// FETCHGATE_SLOW_TESTS=1 adds the longest test.
// The flag -seed chooses the mixed traffic that is compared between the two routes.
package soak
