// Calls descend 200 times, nested, so that its goroutine's stack has to grow several times.
package main

//go:noinline
func descend(depth int) int {
	var room [32]int
	room[depth%32] = depth
	if depth == 1 {
		return 0
	}
	return descend(depth-1) + room[depth*7%32]
}

func main() {
	done := make(chan int)
	go func() { done <- descend(200) }()
	<-done
}
