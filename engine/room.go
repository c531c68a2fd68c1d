package engine

import "math"

// room is what admission has to give out, after what policies keep back.
type room struct {
	// Set once.
	usable, watermark int
	claims            bool // running requests have a claim on blocks they do not yet hold
	estimates         bool // their claims follow the outputs seen so far
	reservesKV        bool
	reserving         []uint16 // the classes with reservations
	reserved          []share  // by class

	// Set by survey.
	slots, blocks int
	longPrefills  int
	sharesOnly    bool    // a request ahead lacks blocks, so only reserved ones may be given out
	used          []share // by class, where any class has reservations
}

type share struct{ slots, blocks int }

func (m *room) init(r *Replica) {
	m.usable = r.usableBlocks()
	m.watermark = int(r.cfg.Watermark * float64(r.opts.Layout.Blocks))
	m.estimates = r.cfg.KVAdmission == AdmitEstimate
	m.claims = m.estimates || r.cfg.KVAdmission == AdmitMax
	m.reserved, m.used = make([]share, len(r.classes)), make([]share, len(r.classes))
	for i, c := range r.classes {
		if c.ReservedSeqs > 0 || c.ReservedKV > 0 {
			m.reserving = append(m.reserving, uint16(i))
			m.reserved[i] = share{slots: c.ReservedSeqs, blocks: int(math.Floor(c.ReservedKV * float64(m.usable)))}
			m.reservesKV = m.reservesKV || c.ReservedKV > 0
		}
	}
}

// survey takes stock. It visits every running sequence only under the policies that need that.
func (m *room) survey(r *Replica) {
	m.slots, m.blocks, m.longPrefills = r.cfg.MaxNumSeqs-len(r.running), r.pool.Free(), 0
	m.sharesOnly = false
	if r.cfg.MaxLongPrefills > 0 {
		for _, s := range r.active {
			if !s.decoding && s.lane.long {
				m.longPrefills++
			}
		}
	}
	if len(m.reserving) == 0 && (!m.claims || m.slots <= 0) {
		return
	}
	clear(m.used)
	for _, s := range r.running {
		held, known := r.standing(s)
		if m.claims {
			claimed := max(held, r.opts.Layout.Holds(r.claim(s, known), r.cfg.BlockSize))
			m.blocks, held = m.blocks-(claimed-held), claimed
		}
		m.used[s.Class].slots++
		m.used[s.Class].blocks += held
	}
}

func (m *room) occupy(s *seq, blocks int) {
	m.slots, m.blocks = m.slots-1, m.blocks-blocks
	m.used[s.Class].slots++
	m.used[s.Class].blocks += blocks
	if s.lane.long {
		m.longPrefills++
	}
}

// keptFrom is what the other classes have reserved and are not using.
func (m *room) keptFrom(class uint16) (kept share) {
	for _, other := range m.reserving {
		if other != class {
			kept.slots += max(0, m.reserved[other].slots-m.used[other].slots)
			kept.blocks += max(0, m.reserved[other].blocks-m.used[other].blocks)
		}
	}
	return kept
}

func (m *room) unusedShare(class uint16) int { return m.reserved[class].blocks - m.used[class].blocks }

// withinShare reports whether a class holds no more blocks than it has reserved.
func (m *room) withinShare(class uint16) bool {
	return m.reserved[class].blocks > 0 && m.used[class].blocks <= m.reserved[class].blocks
}

// openTo is the most blocks that one request of a class could ever hold.
func (m *room) openTo(class uint16) int {
	blocks := m.usable
	for _, other := range m.reserving {
		if other != class {
			blocks -= m.reserved[other].blocks
		}
	}
	return blocks
}

// hasSlotFor reports whether the other classes' reservations leave a class any slot at all.
func (m *room) hasSlotFor(class uint16, slots int) bool {
	for _, other := range m.reserving {
		if other != class {
			slots -= m.reserved[other].slots
		}
	}
	return slots > 0
}
