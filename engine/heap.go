package engine

// heapKind picks a sequence's index, since it can be in one heap of each kind at once.
type heapKind uint8

const (
	queueHeap heapKind = iota
	deadlineHeap
	finishHeap
	ageHeap
	numHeaps
)

// rank orders sequences, smallest first.
type rank struct{ major, minor int64 }

func (a rank) less(b rank) bool {
	return a.major < b.major || (a.major == b.major && a.minor < b.minor)
}

type ranked struct {
	rank
	seq *seq
}

// seqHeap is a binary heap from which any member can be removed. It keeps
// ranks beside the pointers, so sifting does not touch the sequences to compare.
type seqHeap struct {
	kind  heapKind
	items []ranked
}

func (h *seqHeap) len() int { return len(h.items) }

func (h *seqHeap) top() *ranked { return &h.items[0] }

// first is the smallest major rank, or the largest there is when the heap is empty.
func (h *seqHeap) first() int64 {
	if len(h.items) == 0 {
		return int64(Forever)
	}
	return h.items[0].major
}

func (h *seqHeap) push(s *seq, r rank) {
	h.items = append(h.items, ranked{})
	h.settle(len(h.items)-1, ranked{r, s})
}

// remove does nothing if s is not a member.
func (h *seqHeap) remove(s *seq) {
	i := int(s.at[h.kind]) - 1
	if i < 0 {
		return
	}
	s.at[h.kind] = 0
	last := h.items[len(h.items)-1]
	if h.items = h.items[:len(h.items)-1]; i < len(h.items) {
		h.settle(i, last)
	}
}

// settle puts an item into the hole at i and moves it up or down to its place.
func (h *seqHeap) settle(i int, item ranked) {
	for i > 0 && item.less(h.items[(i-1)/2].rank) {
		h.put(i, h.items[(i-1)/2])
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(h.items); child = 2*i + 1 {
		if child+1 < len(h.items) && h.items[child+1].less(h.items[child].rank) {
			child++
		}
		if !h.items[child].less(item.rank) {
			break
		}
		h.put(i, h.items[child])
		i = child
	}
	h.put(i, item)
}

func (h *seqHeap) put(i int, item ranked) {
	h.items[i] = item
	item.seq.at[h.kind] = int32(i + 1)
}
