package search

// Span is a range of whole numbers to search, with a guess at the answer.
type Span struct {
	Low, High int
	Guess     int
	Stride    int // the first step away from the guess; 0 means 1
}

// patience is how many misses Least takes before it asks whether even High would do.
const patience = 4

// Least finds the lowest number of a span that passes a test, supposing that all
// above it pass too. Whether or not they do, the number it returns has passed, and
// the one below has failed or lies outside the span.
func Least(span Span, passes func(n int) (bool, error)) (n int, found bool, err error) {
	if span.High < span.Low {
		return 0, false, nil
	}
	failed, passed := span.Low-1, span.High+1
	n, stride := min(max(span.Guess, span.Low), span.High), max(span.Stride, 1)
	for tries := 1; failed+1 < passed; tries, stride = tries+1, min(2*stride, span.High-span.Low+1) {
		ok, err := passes(n)
		if err != nil {
			return 0, false, err
		}
		if ok {
			passed = n
		} else {
			failed = n
		}
		middle := failed + (passed-failed)/2
		switch {
		case passed > span.High && tries == patience:
			n = span.High
		case passed > span.High:
			n = min(failed+stride, span.High)
		case failed < span.Low:
			n = max(passed-stride, middle, span.Low)
		default:
			n = min(failed+stride, middle)
		}
	}
	return passed, passed <= span.High, nil
}
