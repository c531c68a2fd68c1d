package engine

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"
)

// demand is work that stands between a request and its first token.
type demand struct {
	requests float64
	tokens   float64
	squares  float64 // of each request's tokens, for the cost of attention
	brought  float64 // tokens whose KV comes from another replica, and needs room but no computing
}

func (d *demand) add(s *seq, sign float64) {
	tokens := float64(s.expected)
	one := demand{requests: 1, tokens: tokens, squares: tokens * tokens}
	if s.Transferred {
		one.brought = float64(s.Prompt)
	}
	d.plus(one, sign)
}

func (d *demand) plus(o demand, times float64) {
	d.requests, d.tokens, d.squares = d.requests+o.requests*times, d.tokens+o.tokens*times, d.squares+o.squares*times
	d.brought += o.brought * times
}

// inflow is what a lane has taken in of late, with older arrivals fading.
type inflow struct {
	recent demand
	at     time.Duration
}

const inflowMemory = 10 * time.Second

func (f *inflow) fade(t time.Duration) float64 {
	return math.Exp(-float64(t-f.at) / float64(inflowMemory))
}

func (f *inflow) add(s *seq) {
	f.recent.plus(f.recent, f.fade(s.received)-1)
	f.recent.add(s, 1)
	f.at = s.received
}

// promises is what early rejection has learned from its own record.
type promises struct {
	offered inflow // rejected requests included

	// doubt is the share of the time for which slots and KV are not counted on.
	// It rises with each near miss and sinks slowly otherwise, which covers what
	// cannot be foreseen, such as preemptions and a change in output lengths.
	doubt float64
}

const (
	seasoned  = 1000 // finished requests after which output lengths are half trusted
	mostDoubt = 0.7
	doubtRise = 0.01
	doubtSink = doubtRise / 50 // so about one request in fifty is a near miss
	nearMiss  = 0.9            // of the limit
)

// discount is the doubt, or more while few output lengths are known.
func (p *promises) discount(finished int) float64 {
	return max(p.doubt, mostDoubt*seasoned/float64(seasoned+finished))
}

// review takes note of a first token that was promised on the strength of streams finishing.
func (p *promises) review(waited, limit time.Duration) {
	if float64(waited) > nearMiss*float64(limit) {
		p.doubt = min(mostDoubt, p.doubt+doubtRise)
	} else {
		p.doubt = max(0, p.doubt-doubtSink)
	}
}

func (r *Replica) admitTTFT(s *seq) time.Duration {
	return cmp.Or(r.classes[s.Class].AdmitTTFT, r.cfg.AdmitTTFT)
}

const (
	// caution is how many standard deviations fewer than expected the
	// finishes may be, with the request still served in time.
	caution = 3
	// slack stretches predicted step times, for what the sums leave out.
	slack = 1.05
)

// servesInTime predicts whether an arriving request gets its first token by a
// deadline. A later deadline leaves more time for others to come and pass it, so
// where they can, being served by an earlier one is tried too.
func (r *Replica) servesInTime(s *seq, deadline time.Duration) bool {
	r.room.survey(r)
	passable := slices.ContainsFunc(r.queue.lanes, func(l *lane) bool { return l.tier < s.lane.tier })
	for span := deadline - s.received; !r.servesBy(s, s.received+span); span /= 3 {
		if !passable || span < 3*r.step.Duration || span <= 0 {
			return false
		}
	}
	return true
}

// servesBy predicts whether an arriving request gets its first token by a
// deadline. It finds how many steps there is time for, given the prompt tokens
// that must be computed in them, and then asks whether the budget of so many
// steps, and the slots and KV that finishing streams free in them, are enough.
func (r *Replica) servesBy(s *seq, deadline time.Duration) bool {
	start := s.received
	if r.inFlight {
		start = r.step.End()
	}
	if r.cfg.AsyncScheduling == On && r.inFlight {
		start += r.step.Duration // the next step is already planned, and is likely to be like this one
	}
	span := deadline - start
	if span <= 0 {
		return false
	}
	queued := r.queuedAhead(s, deadline)
	work, decodes := r.workAhead(queued)

	perStep := r.promptsPerStep(decodes, work)
	ownSteps := ceilDiv(s.expected, min(perStep, r.capFor()))
	unfinished := work.tokens - queued.tokens
	if limit := r.capFor(); work.requests*float64(limit) <= float64(perStep) {
		// All prompts run side by side under the chunk cap, so the others matter only while this one runs.
		work.plus(work, min(1, work.requests*float64(limit*ownSteps)/work.tokens)-1)
	}
	fewest := max(ownSteps, int(math.Ceil(work.tokens/float64(perStep))))
	inTime := func(steps int) bool {
		return slack*float64(steps)*float64(r.opts.Model.StepTime(spread(decodes, work, steps))) <= float64(span)
	}
	if !inTime(fewest) {
		return false
	}

	kept := r.room.keptFrom(s.Class)
	slots := queued.requests - float64(r.room.slots-kept.slots)
	beyondPrompt := float64(r.claim(s, s.known) - s.known)
	size := float64(r.cfg.BlockSize)
	blocks := (queued.tokens+queued.brought+queued.requests*beyondPrompt)/size + queued.requests/2 + float64(r.room.watermark+kept.blocks-r.room.blocks)
	if !r.room.claims {
		blocks += (unfinished + float64(decodes.Decodes*fewest)) / size
	}
	if (slots <= 0 && blocks <= 0) || (len(r.running) == 0 && queued.requests <= 1) {
		return true
	}
	most := fewest + sort.Search(int(span/r.opts.Model.StepTime(decodes))+1, func(more int) bool { return !inTime(fewest + more + 1) })
	s.ventured = true
	return r.freedWithin(int(float64(most-ownSteps)*(1-r.promises.discount(r.lengths.finished))), slots, blocks)
}

func (r *Replica) capFor() int {
	if r.cfg.LongPrefillTokenThreshold == 0 || (r.rules.loneIgnoresCap && r.empty()) {
		return math.MaxInt32
	}
	return r.cfg.LongPrefillTokenThreshold
}

// queuedAhead is the request itself, those waiting that go before it, and those
// of lower tiers that will probably come and pass it.
func (r *Replica) queuedAhead(s *seq, deadline time.Duration) (ahead demand) {
	ahead.add(s, 1)
	var passing demand
	for _, l := range r.queue.lanes {
		if l.tier <= s.lane.tier {
			ahead.plus(l.backlog, r.shareAhead(l, s))
		}
		if l.tier < s.lane.tier {
			passing.plus(l.inflow.recent, l.inflow.fade(s.received)*float64(deadline-s.received)/float64(inflowMemory))
		}
	}
	// Behind a backlog a short prompt leaves room for a long one, or short ones
	// would keep the queue just too full for any other.
	if recent := r.promises.offered.recent; recent.tokens > 0 {
		own := float64(s.expected)
		room := min(max(0, recent.squares/recent.tokens-own), ahead.tokens-own)
		ahead.plus(demand{tokens: room, squares: room * (room + 2*own)}, 1)
	}
	// With nobody waiting and a slot free it is admitted before anyone can pass.
	if ahead.requests > 1 || len(r.running) >= r.cfg.MaxNumSeqs {
		ahead.plus(passing, 1)
	}
	return ahead
}

// shareAhead is how much of a lane's backlog goes before a request. The rest is
// held back by a policy, and the request passes it.
func (r *Replica) shareAhead(l *lane, s *seq) float64 {
	admissible := l.backlog.requests
	if l.long && !s.lane.long {
		admissible = min(admissible, float64(r.cfg.MaxLongPrefills-r.room.longPrefills))
	}
	if unused := r.room.reserved[s.Class].slots - r.room.used[s.Class].slots; l.class != s.lane.class && float64(unused) > s.lane.backlog.requests {
		admissible = min(admissible, float64(r.room.slots-unused))
	}
	return max(0, admissible) / max(1, l.backlog.requests)
}

// workAhead adds what the running prompts have left, and sums up the decodes that will share the steps.
func (r *Replica) workAhead(queued demand) (work demand, decodes Totals) {
	window := r.opts.Layout.Window
	work, decodes = queued, r.cohort.totals(window)
	for _, s := range r.active {
		if s.decoding || s.grant == s.remaining() {
			decodes.Add(s.known-1, 1, window)
			continue
		}
		done, known := float64(s.done+s.grant), float64(s.known)
		work.plus(demand{requests: 1, tokens: known - done, squares: known*known - done*done}, 1)
	}
	// Prompts ahead become streams along the way, as far as there are slots.
	if joining := min(work.requests-1, float64(r.cfg.MaxNumSeqs-decodes.Decodes)) / 2; joining >= 1 {
		each := work.tokens / work.requests
		decodes.Decodes += int(joining)
		decodes.DecodeContext += int64(joining * each)
		decodes.DecodeWindowContext += int64(joining * min(each, float64(window)))
	}
	return work, decodes
}

// promptsPerStep is the prompt tokens that a step beside these decodes can hold.
func (r *Replica) promptsPerStep(decodes Totals, work demand) int {
	tokens := r.cfg.budget()
	if r.cfg.EnableMixedChunk == On {
		tokens -= decodes.Decodes
	}
	if r.cfg.StepTimeTarget > 0 && decodes.Decodes > 0 && tokens > 0 {
		tokens = r.withinTarget(decodes, int(work.squares/work.tokens/2), tokens)
	}
	return max(tokens, r.cfg.PrefillFloor, 1)
}

// spread is the typical batch when the work is done over so many steps.
func spread(batch Totals, work demand, steps int) Totals {
	n := float64(steps)
	batch.Prefills = int(math.Ceil(work.requests / n))
	batch.PrefillTokens = int(math.Ceil(work.tokens / n))
	batch.PrefillContext = int64(max(work.tokens/n, work.squares/work.tokens/2))
	batch.PrefillPairs = int64(work.squares / 2 / n)
	batch.PrefillWindowPairs = batch.PrefillPairs
	return batch
}

// freedWithin reports whether the streams that finish within so many steps can
// be relied on to free so many slots, and so many blocks beyond their own growth.
func (r *Replica) freedWithin(steps int, slots, blocks float64) bool {
	r.lengths.refresh(r)
	var finishes, finishesVariance, freed, freedVariance, held float64
	for _, s := range r.running {
		holds, known := r.standing(s)
		age := known - int(s.Prompt)
		chance := 1.0
		if alive := r.lengths.survives(age); alive > 0 && !s.ended && !s.HandOff {
			chance = 1 - r.lengths.survives(age+steps)/alive
		}
		size := float64(max(holds, r.opts.Layout.Holds(r.claim(s, known), r.cfg.BlockSize)))
		finishes, finishesVariance = finishes+chance, finishesVariance+chance*(1-chance)
		freed, freedVariance, held = freed+chance*size, freedVariance+chance*(1-chance)*size*size, held+size
	}
	streams := float64(len(r.running))
	if streams == 0 {
		streams, held = float64(r.cfg.MaxNumSeqs), float64(r.usableBlocks())
	}
	// Over more than a lifetime, slots turn over again and again.
	if turns := float64(steps)/r.lengths.mean - 1; turns > 0 {
		finishes, freed = finishes+turns*streams, freed+turns*held
	}
	if !r.room.claims {
		blocks += float64(len(r.running)) * min(float64(steps), r.lengths.mean) / float64(r.cfg.BlockSize)
	}
	return (slots <= 0 || finishes-caution*math.Sqrt(finishesVariance) >= slots) &&
		(blocks <= 0 || freed-caution*math.Sqrt(freedVariance) >= blocks)
}
