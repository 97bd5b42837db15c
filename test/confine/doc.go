// Package confine tests how fetchgate run confines files and processes. Each test tries a way
// out, on files, sockets and processes that it has set up itself.
package confine
