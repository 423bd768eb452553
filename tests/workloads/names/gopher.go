// main calls hot, into which mix is inlined.
package main

var sink uint64

func mix(value uint64) uint64 {
	return (value*6364136223846793005 + 1) % 1000000007
}

//go:noinline
func hot() {
	for turn := 0; turn < 30000000; turn++ {
		sink = mix(sink)
	}
}

func main() {
	hot()
}
