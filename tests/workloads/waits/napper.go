// A program whose only goroutine is parked.
package main

import "time"

func main() {
	time.Sleep(200 * time.Millisecond)
}
