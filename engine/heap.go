package engine

import "iter"

// heapKind picks a request's index, since it can be in one heap of each kind at once.
type heapKind uint8

const (
	queueHeap heapKind = iota
	deadlineHeap
	ageHeap
	numHeaps

	// A request is in the queue or in the cohort and never in both, so those two can keep its index in one place.
	finishHeap = queueHeap
)

// rank orders requests, smallest first.
type rank struct{ major, minor int64 }

func (a rank) less(b rank) bool {
	return a.major < b.major || (a.major == b.major && a.minor < b.minor)
}

type ranked struct {
	rank
	req *request
}

// requestHeap is a priority queue from which any member can be removed. Requests mostly come in order of rank,
// and those stand in a plain line, which costs the same at any length. Only the others go into a binary heap.
type requestHeap struct {
	kind heapKind
	size int

	heap []ranked // a member's heapIndex is its index here, plus one

	line  []ranked // in order from start; a member's heapIndex is -1 less its index, and one that left is nil
	start int
}

func (h *requestHeap) len() int { return h.size }

// top needs a member.
func (h *requestHeap) top() *ranked {
	if len(h.line) == 0 || (len(h.heap) > 0 && h.heap[0].less(h.line[h.start].rank)) {
		return &h.heap[0]
	}
	return &h.line[h.start]
}

// first is the smallest major rank, or the largest there is when the heap is empty.
func (h *requestHeap) first() int64 {
	if h.size == 0 {
		return int64(Forever)
	}
	return h.top().major
}

// all yields the members in no order.
func (h *requestHeap) all() iter.Seq[*request] {
	return func(yield func(*request) bool) {
		for _, items := range [...][]ranked{h.heap, h.line[h.start:]} {
			for _, item := range items {
				if item.req != nil && !yield(item.req) {
					return
				}
			}
		}
	}
}

func (h *requestHeap) push(req *request, r rank) {
	h.size++
	if n := len(h.line); n > 0 && r.less(h.line[n-1].rank) {
		h.heap = append(h.heap, ranked{})
		h.settle(len(h.heap)-1, ranked{r, req})
		return
	}
	if members := h.size - len(h.heap); len(h.line) == cap(h.line) && members < len(h.line)/2 {
		h.closeGaps()
	}
	h.line = append(h.line, ranked{r, req})
	req.heapIndex[h.kind] = int32(-len(h.line))
}

func (h *requestHeap) closeGaps() {
	kept := h.line[:0]
	for _, item := range h.line[h.start:] {
		if item.req != nil {
			kept = append(kept, item)
			item.req.heapIndex[h.kind] = int32(-len(kept))
		}
	}
	clear(h.line[len(kept):])
	h.line, h.start = kept, 0
}

// remove does nothing if req is not a member.
func (h *requestHeap) remove(req *request) {
	index := int(req.heapIndex[h.kind])
	if index == 0 {
		return
	}
	req.heapIndex[h.kind] = 0
	h.size--
	if index < 0 {
		h.leaveLine(-1 - index)
		return
	}
	last := h.heap[len(h.heap)-1]
	h.heap = h.heap[:len(h.heap)-1]
	if index <= len(h.heap) {
		h.settle(index-1, last)
	}
}

func (h *requestHeap) leaveLine(i int) {
	h.line[i].req = nil
	for h.start < len(h.line) && h.line[h.start].req == nil {
		h.start++
	}
	if h.start == len(h.line) {
		h.line, h.start = h.line[:0], 0
	}
}

// settle puts an item into the hole at i and moves it up or down to its place.
func (h *requestHeap) settle(i int, item ranked) {
	for i > 0 && item.less(h.heap[(i-1)/2].rank) {
		h.put(i, h.heap[(i-1)/2])
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(h.heap); child = 2*i + 1 {
		if child+1 < len(h.heap) && h.heap[child+1].less(h.heap[child].rank) {
			child++
		}
		if !h.heap[child].less(item.rank) {
			break
		}
		h.put(i, h.heap[child])
		i = child
	}
	h.put(i, item)
}

func (h *requestHeap) put(i int, item ranked) {
	h.heap[i] = item
	item.req.heapIndex[h.kind] = int32(i + 1)
}
