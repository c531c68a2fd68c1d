// Package drafters says how far real drafters lie from the one that is assumed. docs/speculation.md has the source.
package drafters

// At so many Drafts, the worst and the best of the published drafters have these acceptance lengths.
const (
	Drafts = 3
	worst  = 2.49
	best   = 3.39
)

// Range is the acceptance lengths, at Drafts, between which a drafter is taken to lie. Nothing published
// is of n-gram drafts, so their low end is a guess, for text that hardly repeats itself.
func Range(hasDraftModel bool) (low, high float64) {
	const ngramWithoutLuck = 1.1
	if !hasDraftModel {
		return ngramWithoutLuck, best
	}
	return worst, best
}
