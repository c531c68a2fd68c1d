package result

import (
	"encoding/binary"
	"math/bits"
	"time"

	"tailroom/engine"
)

// stepCoder writes each step as its change from the one before. The bytes are
// stored, so the format is fixed:
//
//	1tttttdd   a drift: the step follows the last at once and is like it, but
//	           for its context, which grew by its decodes, t blocks fewer free,
//	           and its duration, which grew by as much as last time plus d-1.
//	           With d = 3 the growth follows as a signed varint.
//	0xmmmmmm mmmmmmmm   any step: a signed varint follows for each bit of the
//	           mask, lowest first, with that field's change; see fields. With x
//	           set, a byte with the mask's bits from 14 up comes before them.
//
// Format 1 has the first 12 fields only, and is otherwise the same.
type stepCoder struct {
	last   engine.Step
	growth time.Duration // of the duration, in the last drift
}

const (
	driftFlag    = 0x80
	mostTaken    = 31
	growthEscape = 3
	numFields    = 18
	shortMask    = 14 // bits
)

// fields lists a step's values in their stored order.
type fields [numFields]int64

// set is written out in place, since a literal would be built and then copied.
func (f *fields) set(s *engine.Step) {
	f[0], f[1], f[2], f[3] = int64(s.Start), int64(s.Duration), s.DecodeContext, s.PrefillPairs
	f[4], f[5], f[6], f[7] = int64(s.PrefillTokens), int64(s.Prefills), int64(s.Decodes), int64(s.Running)
	f[8], f[9], f[10], f[11] = int64(s.Waiting), int64(s.FreeBlocks), int64(s.Preemptions), int64(s.Blocked)
	f[12], f[13], f[14] = s.PrefillContext, s.DecodeWindowContext, s.PrefillWindowPairs
	f[15], f[16], f[17] = int64(s.OneTokenPrompts), int64(s.Drafts), int64(s.AcceptedDrafts)
}

// setNext gives the values that are expected of the step after s.
func (f *fields) setNext(s *engine.Step) {
	f.set(s)
	f[0], f[2] = int64(s.End()), s.DecodeContext+int64(s.Decodes)
}

func (c *stepCoder) append(out []byte, s *engine.Step) []byte {
	var want, got fields
	want.setNext(&c.last)
	got.set(s)
	mask := uint(0)
	for i := range got {
		change := got[i] - want[i]
		mask = mask>>1 | uint((change|-change)>>63)&(1<<(numFields-1)) // without a branch, which could not be foreseen
	}
	if high := mask >> shortMask; high == 0 {
		out = append(out, byte(mask>>8), byte(mask))
	} else {
		out = append(out, byte((1<<shortMask|mask%(1<<shortMask))>>8), byte(mask), byte(high))
	}
	for ; mask != 0; mask &= mask - 1 {
		i := bits.TrailingZeros(mask)
		out = binary.AppendVarint(out, got[i]-want[i])
	}
	c.last = *s
	return out
}

// appendDrift writes steps that follow the last one and differ from it only as
// a stretch's do. It adds them to sum, which must hold the last one.
func (c *stepCoder) appendDrift(out []byte, durations []time.Duration, free []int32, sum *Bin) []byte {
	s := &c.last
	busy, longest, minFree := time.Duration(0), sum.Longest, sum.MinFree
	for i, d := range durations {
		busy += d
		longest, minFree = max(longest, d), min(minFree, free[i])
		taken := s.FreeBlocks - free[i]
		if uint32(taken) > mostTaken {
			next := *s
			next.Start, next.Duration, next.FreeBlocks = s.End(), d, free[i]
			next.DecodeContext += int64(s.Decodes)
			out = c.append(out, &next)
			continue
		}
		growth := d - s.Duration
		if code := growth - c.growth + 1; uint64(code) < growthEscape {
			out = append(out, driftFlag|byte(taken)<<2|byte(code))
		} else {
			out = binary.AppendVarint(append(out, driftFlag|byte(taken)<<2|growthEscape), int64(growth))
		}
		c.drift(growth, taken)
	}
	sum.Steps += int64(len(durations))
	sum.DecodeTokens += int64(len(durations)) * int64(s.Decodes)
	sum.Busy += busy
	sum.Longest, sum.MinFree = longest, minFree
	return out
}

func (c *stepCoder) drift(growth time.Duration, taken int32) {
	s := &c.last
	s.Start += s.Duration
	s.Duration += growth
	s.DecodeContext += int64(s.Decodes)
	s.FreeBlocks -= taken
	c.growth = growth
}

// next reads one step into c.last.
func (c *stepCoder) next(r *varints) {
	head := r.byte()
	if head&driftFlag != 0 {
		growth := c.growth + time.Duration(head&3) - 1
		if head&3 == growthEscape {
			growth = time.Duration(r.signed())
		}
		c.drift(growth, int32(head>>2&mostTaken))
		return
	}
	var f fields
	f.setNext(&c.last)
	mask := uint(head)<<8 | uint(r.byte())
	if mask>>shortMask != 0 {
		mask = mask%(1<<shortMask) | uint(r.byte())<<shortMask
	}
	for mask %= 1 << numFields; mask != 0; mask &= mask - 1 {
		f[bits.TrailingZeros(mask)] += r.signed()
	}
	c.last = engine.Step{
		Start: time.Duration(f[0]), Duration: time.Duration(f[1]), DecodeContext: f[2], PrefillPairs: f[3],
		PrefillTokens: int32(f[4]), Prefills: int32(f[5]), Decodes: int32(f[6]), Running: int32(f[7]), Waiting: int32(f[8]),
		FreeBlocks: int32(f[9]), Preemptions: int32(f[10]), Blocked: engine.Cause(f[11]),
		PrefillContext: f[12], DecodeWindowContext: f[13], PrefillWindowPairs: f[14],
		OneTokenPrompts: int32(f[15]), Drafts: int32(f[16]), AcceptedDrafts: int32(f[17]),
	}
}

// varints reads numbers from bytes. Past a fault it is empty and gives zeros.
type varints struct {
	data    []byte
	damaged bool
}

func (r *varints) fail() { r.data, r.damaged = nil, true }

func (r *varints) byte() byte {
	if len(r.data) == 0 {
		r.fail()
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return b
}

func (r *varints) unsigned() uint64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return v
}

func (r *varints) signed() int64 {
	v := r.unsigned()
	return int64(v>>1) ^ -int64(v&1)
}
