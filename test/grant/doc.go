// Package grant tests fetchgate allow. Each test has a network namespace and a home of its own,
// so it finds only the runs that it has started.
package grant
