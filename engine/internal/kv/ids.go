package kv

import "slices"

// idLedger gives physical ids to the blocks that the pool counts. Unhashed
// free blocks are all alike, so their ids lie in one heap.
type idLedger struct {
	spare []int32
	of    map[int32][]int32 // by hashed extent, in order of position
}

// newIDLedger numbers the blocks from 1, since 0 is the null block.
func newIDLedger(blocks int) *idLedger {
	l := &idLedger{spare: make([]int32, blocks), of: map[int32][]int32{}}
	for i := range l.spare {
		l.spare[i] = int32(blocks - i)
	}
	return l
}

func (l *idLedger) draw(into []int32, n int) []int32 {
	for range n {
		last := len(l.spare) - 1
		into, l.spare = append(into, l.spare[last]), l.spare[:last]
	}
	return into
}

func (l *idLedger) assign(extent int32, ids []int32) { l.of[extent] = append(l.of[extent][:0], ids...) }

// reclaim takes ids that have just become spare back for an extent.
func (l *idLedger) reclaim(extent int32, ids []int32) {
	l.assign(extent, ids)
	at := slices.Index(l.spare, ids[0])
	l.spare = slices.Delete(l.spare, at, at+len(ids))
}

func (l *idLedger) evict(extent int32, n int) {
	ids := l.of[extent]
	l.spare, l.of[extent] = append(l.spare, ids[len(ids)-n:]...), ids[:len(ids)-n]
}

func (l *idLedger) split(lower, upper int32, at int) {
	l.assign(upper, l.of[lower][at:])
	l.of[lower] = l.of[lower][:at]
}
