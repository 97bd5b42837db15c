// Package direct tests the clients that ignore the proxy, under fetchgate run.
package direct
