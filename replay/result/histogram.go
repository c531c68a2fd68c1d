package result

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"time"
)

// A bucket spans at most 1/128 of its values.
const (
	subBucketBits = 7
)

// Histogram counts durations. A bucket answers with the largest value it was
// given, so a percentile is under 0.8% too high, and exact for the maximum and
// for constant gaps. The zero value is empty.
type Histogram struct {
	first   int // the index that buckets[0] has among all buckets
	buckets []bucket
}

type bucket struct {
	count   int64
	largest time.Duration
}

// bucketShift is how many of a duration's low bits its bucket ignores.
func bucketShift(d time.Duration) uint {
	return uint(max(0, bits.Len64(uint64(d))-subBucketBits-1)) & 63
}

func bucketOf(d time.Duration) int {
	shift := bucketShift(d)
	return int(shift)<<subBucketBits + int(d>>shift)
}

// Add counts a duration n times. A negative one counts as 0.
func (h *Histogram) Add(d time.Duration, n int64) {
	d = max(d, 0)
	index := bucketOf(d)
	if uint(index-h.first) >= uint(len(h.buckets)) {
		h.reach(index)
	}
	b := &h.buckets[index-h.first]
	b.count += n
	b.largest = max(b.largest, d)
}

// AddAll counts each of the durations n times.
func (h *Histogram) AddAll(durations []time.Duration, n int64) {
	// Neighbouring steps nearly always share a bucket, and so their leading bits.
	for len(durations) > 0 {
		largest, run := durations[0], 1
		for shift := bucketShift(largest); run < len(durations) && durations[run]>>shift == largest>>shift; run++ {
			largest = max(largest, durations[run])
		}
		h.Add(largest, n*int64(run))
		durations = durations[run:]
	}
}

func (h *Histogram) reach(index int) {
	switch {
	case len(h.buckets) == 0:
		h.first, h.buckets = index, make([]bucket, 1)
	case index < h.first:
		h.first, h.buckets = index, append(make([]bucket, h.first-index), h.buckets...)
	default:
		h.buckets = append(h.buckets, make([]bucket, index+1-h.first-len(h.buckets))...)
	}
}

// Merge adds all that other has counted.
func (h *Histogram) Merge(other *Histogram) {
	for _, b := range other.buckets {
		if b.count > 0 {
			h.Add(b.largest, b.count)
		}
	}
}

// Clone returns a copy that shares nothing with h.
func (h *Histogram) Clone() Histogram {
	return Histogram{first: h.first, buckets: slices.Clone(h.buckets)}
}

// Distribution ranks what was counted.
func (h *Histogram) Distribution() *Distribution {
	d := &Distribution{}
	for _, b := range h.buckets {
		if b.count > 0 {
			d.served += b.count
			d.values, d.ranks = append(d.values, Latency(b.largest)), append(d.ranks, d.served)
		}
	}
	return d
}

// MarshalBinary writes a value and a count, as varints, for each bucket in use.
func (h *Histogram) MarshalBinary() ([]byte, error) {
	var out []byte
	for _, b := range h.buckets {
		if b.count > 0 {
			out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(b.largest)), uint64(b.count))
		}
	}
	return out, nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (h *Histogram) UnmarshalBinary(data []byte) error {
	*h = Histogram{}
	for r := (varints{data: data}); len(r.data) > 0; {
		value, count := int64(r.unsigned()), int64(r.unsigned())
		if r.damaged || value < 0 || count <= 0 {
			return errors.New("the histogram of gaps is damaged")
		}
		h.Add(time.Duration(value), count)
	}
	return nil
}
