// Calls that Go's compiler inlines or makes direct only if a profile shows them to be hot.
package main

import "syscall"

type hasher interface{ hash(uint64) uint64 }
type fast struct{}
type other struct{}

func (fast) hash(x uint64) uint64  { return x*0x9e3779b97f4a7c15 + x>>7 + x/(x|3) }
func (other) hash(x uint64) uint64 { return x + 1 }

// Too large for the ordinary budget of inlining.
func mix(x uint64) uint64 {
	for i := uint64(1); i < 4; i++ {
		x ^= x<<13 + x>>7 + x*i + x/(i+2) + x%(i+5)
		x ^= x<<11 + x>>5 + x*3 + x/(i+3) + x%(i+7)
		x ^= x<<17 + x>>3 + x*5 + x/(i+4) + x%(i+9)
		x ^= x<<19 + x>>9 + x*7 + x/(i+6) + x%(i+11)
	}
	return x
}

// Small enough to be inlined in any build.
func wrapped(x uint64) uint64 {
	return mix(x) // hot, in an inlined function
}

//go:noinline
func work(h hasher, rounds int) uint64 {
	x := mix(1) // cold
	for i := 0; i < rounds; i++ {
		x = mix(x) // hot
		x = wrapped(x)
		for j := 0; j < 16; j++ {
			x = h.hash(x) // hot, through an interface
		}
	}
	return x
}

var hashers = []hasher{fast{}, other{}}
var sum uint64

func main() {
	var usage syscall.Rusage
	for usage.Utime.Nano() < 1e9 {
		sum += work(hashers[0], 100000)
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
