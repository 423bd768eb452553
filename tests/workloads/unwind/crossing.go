// Go that calls C, is called back, and spends time on the runtime's system stack.
package main

/*
void calledBack(int depth);

static __attribute__((noinline)) void c_spin(void)
{
	for (int i = 0; i < 500000; i++)
		__asm__ volatile("");
}

static __attribute__((noinline)) void c_calls_go(int depth)
{
	calledBack(depth);
	__asm__ volatile("");
}
*/
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int
var kept [][]*int

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func goSpin() {
	for i := 0; i < 300000; i++ {
		sink += i
	}
}

//export calledBack
func calledBack(depth C.int) {
	if depth > 0 {
		C.c_calls_go(depth - 1)
	} else {
		goSpin()
	}
}

//go:noinline
func inC() { C.c_spin() }

//go:noinline
func inCallback() { C.c_calls_go(1) }

//go:noinline
func inVdso() {
	for i := 0; i < 3000; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func inCollector() {
	kept = kept[:0]
	for i := 0; i < 200; i++ {
		kept = append(kept, make([]*int, 5000))
	}
	runtime.GC()
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for _, part := range []func(){goSpin, inVdso, inC, inCallback, inCollector} {
		for end := cpuTime() + time.Duration(seconds*1e9); cpuTime() < end; {
			part()
		}
	}
}
