// Starts goroutine after goroutine whose stack must grow, beside one that is often preempted.
package main

import (
	"os"
	"strconv"
	"syscall"
)

var sink int

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func grower(done chan int) { done <- descend(600) }

//go:noinline
func tick() { descend(1) }

func bystander() {
	for {
		tick()
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	done := make(chan int)
	go bystander()
	for usage := (syscall.Rusage{}); float64(usage.Utime.Nano()) < seconds*1e9; {
		for i := 0; i < 100; i++ {
			go grower(done)
			sink += <-done
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
