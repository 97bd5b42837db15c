// Package coding tests --agent. Each agent's file fills in a scenario, which is run with the
// real program against mocks.
package coding
