// Has Go's runtime write a heap profile and a CPU profile: go_profiles HEAP-FILE CPU-FILE.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

//go:noinline
func keep(size int) { kept = append(kept, make([]byte, size)) }

//go:noinline
func waste(size int) int { return len(make([]byte, size)) }

//go:noinline
func spin(context.Context) {
	var usage syscall.Rusage
	for usage.Utime.Nano()+usage.Stime.Nano() < 200e6 {
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	keep(1 << 20)
	waste(4 << 20)
	runtime.GC()
	runtime.GC()
	pprof.WriteHeapProfile(create(os.Args[1]))

	pprof.StartCPUProfile(create(os.Args[2]))
	pprof.Do(context.Background(), pprof.Labels("job", "spin"), spin)
	pprof.StopCPUProfile()
}
