package replay

import (
	"container/heap"
	"time"

	"tailroom/engine"
)

// clients decide when the next request of the trace is sent: at its arrival
// time, or in closed loop when one of a fixed number of clients is free.
type clients struct {
	traffic *traffic
	sent    int
	closed  bool
	free    times
}

func newClients(t *traffic) *clients {
	n := min(t.setup.Used.Concurrency, t.len())
	return &clients{traffic: t, closed: n > 0, free: make(times, n)}
}

// next is when the next request is sent, or Forever if that is not yet known.
func (c *clients) next() time.Duration {
	switch {
	case c.sent == c.traffic.len() || (c.closed && len(c.free) == 0):
		return engine.Forever
	case c.closed:
		return c.free[0]
	}
	return c.traffic.arrival(c.sent)
}

// send returns the id of the next request.
func (c *clients) send() int {
	if c.closed {
		heap.Pop(&c.free)
	}
	c.sent++
	return c.sent - 1
}

// release says that a client's request ended at t.
func (c *clients) release(t time.Duration) {
	if c.closed {
		heap.Push(&c.free, t)
	}
}

// times is a heap.Interface, earliest first.
type times []time.Duration

func (h times) Len() int           { return len(h) }
func (h times) Less(i, j int) bool { return h[i] < h[j] }
func (h times) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }

func (h *times) Push(t any) { *h = append(*h, t.(time.Duration)) }

func (h *times) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
