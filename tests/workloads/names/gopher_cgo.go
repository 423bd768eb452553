// Built beside gopher.go, it has the C linker make the program, with C code around Go's.
package main

// int from_c(void) { return 1; }
import "C"

func init() {
	sink = uint64(C.from_c())
}
