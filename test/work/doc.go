// Package work tests that ordinary work needs no flag beyond its hosts and "--write .". It runs
// real programs, installed under a home folder as their managers would install them.
package work
