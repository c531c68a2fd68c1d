package fromlog

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/internal/lazy"
	"tailroom/replay/internal/scrape"
)

// numberAfter is the figure that follows a label in a line, or 0.
func numberAfter(line, label string) float64 {
	_, rest, _ := strings.Cut(line, label)
	return number(rest)
}

// vllmAcceptance reads a line of vLLM's SpecDecodingLogging, which covers the time since the line before.
func (l *logReader) vllmAcceptance(rest string) {
	_, rates, isWhole := strings.Cut(rest, "Per-position acceptance rate: ")
	rates, _, _ = strings.Cut(rates, ", Avg")
	length := numberAfter(rest, "Mean acceptance length: ")
	if !isWhole || length < 1 {
		return
	}
	interval := scrape.Acceptance{Accepted: numberAfter(rest, "Accepted: "), Drafts: strings.Count(rates, ",") + 1}
	interval.Verifications = numberAfter(rest, "Drafted: ") / float64(interval.Drafts)
	if length > 1 && interval.Length() != length { // some verifications were of fewer drafts
		interval.Verifications = interval.Accepted / (length - 1)
	}
	interval.Drafts = max(interval.Drafts, l.im.acceptance.Drafts) // a terminal may have cut the line
	l.im.acceptance.Add(interval)
}

// sglangAcceptance reads a "Decode batch" line. Each covers as many steps, so it counts once for each stream.
func (l *logReader) sglangAcceptance(rest string) {
	l.im.acceptance.Add(scrape.OfStreams(numberAfter(rest, "#running-req: "), numberAfter(rest, " accept len: ")))
}

var (
	// anySample is a line of a Prometheus page, and engineSample one that an engine wrote.
	anySample    = lazy.Regexp(`(?m)^[a-z][\w:]*\w(\{.*\})? ([-+\d.e]+|NaN|[-+]Inf)( \d+)?[ \t\r]*$`)
	engineSample = lazy.Regexp(`^(vllm|sglang):\w+(\{.*\})? +[-+\dN]`)
)

// metricsPage collects the samples of a saved /metrics page, which may follow a command or a log.
type metricsPage []byte

func (p *metricsPage) record(text string) {
	for line := range strings.SplitSeq(text, "\r") {
		line = strings.TrimSpace(line)
		if engineSample().MatchString(line) {
			*p = append(*p, line+"\n"...)
		}
	}
}

// takeAcceptance takes in a page's tally over a log's, since a log may be only the end of one.
func (im *Import) takeAcceptance(logged scrape.Acceptance, page metricsPage) error {
	scraped, err := scrape.ParseAcceptance(page, "")
	if err != nil {
		return fmt.Errorf("its metrics cannot be read: %w", err)
	}
	im.acceptance = logged
	if scraped.Verifications > 0 && (!scraped.IsRecent || logged.Verifications == 0) {
		im.acceptance = scraped
	}
	im.acceptance.Drafts = cmp.Or(im.acceptance.Drafts, scraped.Drafts)
	if drafts := im.acceptance.Drafts; drafts > 0 && im.acceptance.Length() > float64(drafts+1) {
		return fmt.Errorf("its metrics give an acceptance length of %g, which %d drafts cannot reach",
			im.acceptance.Length(), drafts)
	}
	return nil
}

// acceptanceLength takes over the length that the server measured, unless the user gives one.
func (f *filler) acceptanceLength() error {
	measured := engine.Config{
		AcceptanceLength:     f.acceptance.Length(),
		NumSpeculativeTokens: cmp.Or(f.acceptance.Drafts, int(number(f.value(draftsKnob)))),
	}
	length, drafts := measured.AcceptanceLength, f.s.NumSpeculativeTokens
	switch {
	case length == 0 || f.s.AcceptanceLength != 0 || f.withoutDrafts:
		return nil
	case drafts == 0:
		return f.refuse(draftsKnob, "it gives an acceptance length of %g, but not the number of drafts; set %s",
			length, draftsKnob)
	case f.hasOtherDrafter() && f.value(methodKnob) != "":
		f.notef("its acceptance length of %g was that of another %s, so it was not taken", length, methodKnob)
		return nil
	case cmp.Or(measured.NumSpeculativeTokens, drafts) != drafts:
		f.s.AcceptanceLength = measured.AcceptanceLengthWith(drafts)
		f.notef("it measured an acceptance length of %g with %s, from which %g is estimated for %d",
			length, figure.Plural(measured.NumSpeculativeTokens, "draft"), f.s.AcceptanceLength, drafts)
	default:
		f.s.AcceptanceLength = length
		f.notef("acceptance_length %g is its own measurement, %s", length, f.acceptanceBasis())
	}
	if f.s.SpeculativeMethod == engine.NGram && f.Engine().IsVLLM() {
		f.notef("vLLM counts only the steps in which n-gram found a draft, so the real acceptance_length may be lower")
	}
	return nil
}

func (f *filler) acceptanceBasis() string {
	switch {
	case f.acceptance.IsRecent:
		return "of only the last few steps before the page was saved"
	case f.acceptance.Drafts == 0: // SGLang's lines do not count verifications
		return "over its decode batches"
	}
	return fmt.Sprintf("over %.0f verifications", math.Round(f.acceptance.Verifications))
}
