// Ordinary Go: goroutines that encode, sort and allocate, for some seconds of CPU time.
package main

import (
	"encoding/json"
	"os"
	"sort"
	"strconv"
	"syscall"
)

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func work(done chan<- int) {
	words := map[string][]int{}
	for i := 0; i < 2000; i++ {
		key := strconv.Itoa(i * 7919 % 501)
		words[key] = append(words[key], i*31%97)
		sort.Ints(words[key])
	}
	text, _ := json.Marshal(words)
	json.Unmarshal(text, &words)
	done <- len(words)
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for done := make(chan int); cpuSeconds() < seconds; <-done {
		go work(done)
	}
}
