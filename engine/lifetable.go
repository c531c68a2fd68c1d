package engine

import "math/bits"

// lifeTable is what has been learned of output lengths. It sees a length only
// once the request has finished, and otherwise how far each stream has come.
type lifeTable struct {
	finished int
	ended    []float64 // finished requests, by band of length

	// Set by refresh, by band.
	reached  []float64 // scratch: streams that are now in the band
	survival []float64 // the chance of reaching the band's start
	mean     float64
}

// A band of lengths spans an eighth of a power of two.
const bandBits = 3

func bandOf(tokens int) int {
	shift := max(0, bits.Len(uint(tokens))-bandBits-1)
	return shift<<bandBits + tokens>>shift
}

func bandStart(band int) int {
	shift := max(0, band>>bandBits-1)
	return (band - shift<<bandBits) << shift
}

// bump counts one at an index, growing the counts to reach it.
func bump[T int | float64](counts []T, i int) []T {
	if i >= len(counts) {
		counts = append(counts, make([]T, i+1-len(counts))...)
	}
	counts[i]++
	return counts
}

func (l *lifeTable) learn(outputTokens int) {
	l.finished++
	l.ended = bump(l.ended, bandOf(outputTokens))
}

// priorLength is the mean output assumed where nothing has been seen.
const priorLength = 256

// refresh works out the survival curve. It counts the streams
// still running: finished requests alone would make outputs look short.
func (l *lifeTable) refresh(s *scheduler) {
	l.reached = append(l.reached[:0], make([]float64, len(l.ended))...)
	atRisk := 0.0
	for _, req := range s.running {
		if req.decoding && !req.ended {
			l.reached = bump(l.reached, bandOf(s.cohort.computedTokens(req)+1-int(req.Prompt)))
			atRisk++
		}
	}
	for _, n := range l.ended {
		atRisk += n
	}
	alive := 1.0
	l.survival, l.mean = l.survival[:0], 0
	for band, reached := range l.reached {
		ended := 0.0
		if band < len(l.ended) {
			ended = l.ended[band]
		}
		width := float64(bandStart(band+1) - bandStart(band))
		// One imagined request of the prior's kind keeps thin bands sensible.
		hazard := min(1, (ended+width/(width+priorLength))/(atRisk-reached/2+1))
		l.survival = append(l.survival, alive)
		l.mean += alive * (1 - hazard/2) * width
		alive *= 1 - hazard
		atRisk = atRisk - ended - reached
	}
	l.survival = append(l.survival, alive)
	l.mean += alive * priorLength
}

// survives is the chance that an output is longer than so many tokens.
func (l *lifeTable) survives(tokens int) float64 {
	band, last := bandOf(tokens), len(l.survival)-1
	if band >= last {
		return l.survival[last] * priorLength / float64(priorLength+tokens-bandStart(last))
	}
	start := bandStart(band)
	along := float64(tokens-start) / float64(bandStart(band+1)-start)
	return l.survival[band] + along*(l.survival[band+1]-l.survival[band])
}
