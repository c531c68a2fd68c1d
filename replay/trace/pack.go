package trace

import (
	"encoding/binary"
	"math"
	"time"
)

// A packed request is a byte of these flags, the arrival as a difference from
// the one before, the two lengths, and then only the parts that are flagged.
const (
	hasCancel = 1 << iota
	hasLatency
	hasMaxTokens
	hasPriority
	hasHashes
	hasLabels
	hasStatus
	knownFlags = 1<<iota - 1

	minPackedBytes = 4
	maxPackedBytes = 1 + 12*binary.MaxVarintLen64
)

// packer holds what one request's encoding takes from those before it.
type packer struct {
	arrival time.Duration
	hashes  uint32
}

func (p *packer) pack(out []byte, r *Request) []byte {
	at := len(out)
	out = append(out, 0)
	out = binary.AppendVarint(out, int64(r.Arrival-p.arrival))
	p.arrival = r.Arrival
	out = binary.AppendVarint(out, int64(r.Input))
	out = binary.AppendVarint(out, int64(r.Output))
	part := func(present bool, flag byte, values ...int64) {
		if present {
			out[at] |= flag
			for _, v := range values {
				out = binary.AppendVarint(out, v)
			}
		}
	}
	part(r.Cancel != None, hasCancel, int64(r.Cancel-r.Arrival))
	part(r.TTFT != None || r.E2E != None, hasLatency, int64(r.TTFT), int64(r.E2E))
	part(r.MaxTokens != 0, hasMaxTokens, int64(r.MaxTokens))
	part(r.HasPriority, hasPriority, int64(r.Priority))
	part(r.HashCount != 0, hasHashes, int64(r.HashCount))
	part(r.Class != 0 || r.Model != 0, hasLabels, int64(r.Class), int64(r.Model))
	part(r.Status != Unrecorded, hasStatus, int64(r.Status))
	return out
}

func (p *packer) unpack(in *cursor, r *Request) {
	flags := in.flags()
	p.arrival += time.Duration(in.int())
	*r = NewRequest(p.arrival, int32(in.upTo(MaxTokens)), int32(in.upTo(MaxTokens)))
	r.HashStart = p.hashes
	if flags == 0 {
		return
	}
	if flags&hasCancel != 0 {
		r.Cancel = r.Arrival + time.Duration(in.int())
	}
	if flags&hasLatency != 0 {
		r.TTFT, r.E2E = time.Duration(in.int()), time.Duration(in.int())
	}
	if flags&hasMaxTokens != 0 {
		r.MaxTokens = int32(in.upTo(math.MaxInt32))
	}
	if flags&hasPriority != 0 {
		r.Priority, r.HasPriority = int32(in.int()), true
	}
	if flags&hasHashes != 0 {
		r.HashCount = uint32(in.upTo(maxHashIDs - int(p.hashes)))
		p.hashes += r.HashCount
	}
	if flags&hasLabels != 0 {
		r.Class, r.Model = uint16(in.upTo(maxLabels)), uint16(in.upTo(maxLabels))
	}
	if flags&hasStatus != 0 {
		r.Status = Status(in.upTo(int(Cancelled)))
	}
}

// cursor reads packed values. After the first fault it is bad and returns zeros.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) fail() { c.rest, c.bad = nil, true }

func (c *cursor) flags() byte {
	if len(c.rest) == 0 || c.rest[0] > knownFlags {
		c.fail()
		return 0
	}
	flags := c.rest[0]
	c.rest = c.rest[1:]
	return flags
}

func (c *cursor) int() int64 {
	v, n := binary.Varint(c.rest)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) upTo(limit int) int {
	v := c.int()
	if v < 0 || v > int64(limit) {
		c.fail()
		return 0
	}
	return int(v)
}

// count reads the length of a list whose items take at least so many bytes each.
func (c *cursor) count(bytesEach int) int {
	n := c.upTo(math.MaxInt32)
	if n > len(c.rest)/bytesEach {
		c.fail()
		return 0
	}
	return n
}

func (c *cursor) string() string {
	n := c.count(1)
	s := string(c.rest[:n])
	c.rest = c.rest[n:]
	return s
}

func (c *cursor) strings() []string {
	var list []string
	for range c.count(1) {
		list = append(list, c.string())
	}
	return list
}

func appendString(out []byte, s string) []byte {
	return append(binary.AppendVarint(out, int64(len(s))), s...)
}

func appendStrings(out []byte, list []string) []byte {
	out = binary.AppendVarint(out, int64(len(list)))
	for _, s := range list {
		out = appendString(out, s)
	}
	return out
}
