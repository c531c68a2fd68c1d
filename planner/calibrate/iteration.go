package calibrate

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"tailroom/engine"
	"tailroom/replay/trace"
)

// iteration reads a line that vLLM writes under --enable-logging-iteration-details:
//
//	Iteration(7): 1 context requests, 512 context tokens, 3 generation requests, 3 generation tokens, iteration elapsed time: 21.40 ms
func (s *stepReader) iteration(line string) error {
	if s.iterations == nil {
		s.iterations = map[string]*batchGuess{}
	}
	before, counts, _ := strings.Cut(line, "Iteration(")
	var index, prefills, prefillTokens, decodes, decodeTokens int
	var ms float64
	_, err := fmt.Sscanf(counts, "%d): %d context requests, %d context tokens, %d generation requests, %d generation tokens, iteration elapsed time: %g ms",
		&index, &prefills, &prefillTokens, &decodes, &decodeTokens, &ms)
	const mostSequences = 1 << 20
	switch {
	case err != nil:
		return fmt.Errorf("not a whole iteration line: %w", io.ErrUnexpectedEOF)
	case min(prefills, decodes) < 0 || max(prefills, decodes) > mostSequences || max(prefillTokens, decodeTokens) > trace.MaxTokens ||
		prefillTokens < prefills || decodeTokens < decodes || decodes == 0 && decodeTokens > 0:
		return errors.New("the iteration's counts are not possible")
	}
	key := engineOf(before)
	if s.iterations[key] == nil {
		s.iterations[key] = new(batchGuess)
	}
	drafts := decodeTokens - decodes
	if drafts > decodes*s.drafts { // a preempted request computes its tokens again
		decodes--
		drafts = decodes * s.drafts
		prefills++
		prefillTokens += decodeTokens - decodes - drafts
	}
	guess := s.iterations[key]
	t := guess.next(prefills, prefillTokens, decodes, s.window)
	t.Drafts = drafts
	t.DecodeContext += int64(drafts)
	guess.context += s.accepted(drafts)
	return s.add(t, ms)
}

// engineOf tells apart the data-parallel engines that share a log.
func engineOf(prefix string) string {
	for _, mark := range []string{"EngineCore_DP", "Engine "} {
		if _, rest, ok := strings.Cut(prefix, mark); ok {
			return rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		}
	}
	return ""
}

// batchGuess follows the context lengths that iteration lines leave out. Tokens
// that were computed stay in the batch until their request leaves, and whoever
// leaves is taken to be of average length. Prefix-cache hits cannot be seen.
type batchGuess struct {
	decodes, context int // the requests that are generating, and their tokens
	prefills         int // prompts in the last step
	prompt, chunk    int // their tokens so far, and the mean of their last grants
}

func (g *batchGuess) next(prefills, prefillTokens, decodes, window int) engine.Totals {
	// Only the last prompt of a step can be unfinished, and it is if no new stream shows for it.
	finished, carried := g.prefills, 0
	if prefills > 0 && finished > 0 && decodes < g.decodes+finished {
		finished--
		if carried = g.prompt; finished > 0 {
			carried = g.chunk
		}
	}
	g.decodes, g.context = g.decodes+finished, g.context+g.prompt-carried
	g.context = g.context*decodes/max(g.decodes, 1) + decodes

	t := engine.Totals{Decodes: decodes, DecodeContext: int64(g.context), DecodeWindowContext: int64(min(g.context, decodes*window))}
	for i := range prefills {
		done := 0
		if i == 0 {
			done = carried
		}
		t.Add(done, (prefillTokens+i)/prefills, window)
	}
	g.decodes, g.prefills = decodes, prefills
	g.prompt, g.chunk = min(carried+prefillTokens, trace.MaxTokens), prefillTokens/max(prefills, 1)
	return t
}
