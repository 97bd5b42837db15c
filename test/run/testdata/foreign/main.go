// Command foreign imports nothing, so that it builds quickly for another architecture.
package main

func main() { println("hello") }
