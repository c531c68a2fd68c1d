package read

import (
	"fmt"
	"strings"
	"sync"

	"tailroom/internal/lazy"
)

// Providers disagree on whether a prompt's count includes its cached tokens, and
// an output's its reasoning. Such a part is added if the row's total needs it, if
// it is ever larger than the count that would hold it, or else if its name is one
// that a provider keeps apart.

// partKind is what a count beside the input and output counts is of.
type partKind uint8

const (
	cacheRead partKind = iota
	cacheWrite
	toolResults
	reasoning
	grandTotal
	partKinds
)

// side returns 0 for a part of the prompt and 1 for a part of the output.
func (k partKind) side() int {
	if k == reasoning {
		return 1
	}
	return 0
}

// custom is what a part's name says about whether it is in the main count.
type custom uint8

const (
	included custom = iota
	unsettled
	keptApart
)

// usagePart describes a column that holds a part.
type usagePart struct {
	kind   partKind
	custom custom
	scope  string // the folded name of the object that it lies in
	added  bool   // to some row's count

	// excess holds the models for which a row has shown that it is not included.
	// A gateway's log mixes providers, so one model says nothing of another.
	excess map[string]bool
}

var usageParts = sync.OnceValue(func() map[string]usagePart {
	parts := map[string]usagePart{}
	add := func(kind partKind, custom custom, list string) {
		for name := range strings.FieldsSeq(list) {
			parts[fold(name)] = usagePart{kind: kind, custom: custom}
		}
	}
	// Anthropic and Bedrock; then Gemini.
	add(cacheRead, keptApart, "cache_read_input_tokens cache_read_input_token_count")
	add(cacheWrite, keptApart, "cache_creation_input_tokens cache_write_input_tokens cache_write_input_token_count")
	add(toolResults, keptApart, "tool_use_prompt_token_count")
	add(reasoning, keptApart, "thoughts_token_count")
	// OpenAI, and the many who follow it.
	add(cacheRead, included, "cached_tokens cached_input_tokens input_cached_tokens cached_prompt_tokens")
	add(reasoning, included, "reasoning_tokens reasoning_output_tokens")
	// Names that people's own logs use both ways.
	add(cacheRead, unsettled, "cache_read_tokens cache_read")
	add(cacheWrite, unsettled, "cache_creation_tokens cache_write_tokens cache_write cache_create cache_creation")
	add(reasoning, unsettled, "thinking_tokens thoughts_tokens thought_tokens")
	add(grandTotal, included, "total_tokens total_token_count")
	return parts
})

const (
	openTelemetryUsage = "genaiusage"
	longestName        = 40 // no known name of a count has more letters
)

// breakdown ends the name of an object that itemises a count, such as prompt_tokens_details.
var breakdown = lazy.Regexp(`(prompt|input|completion|output)(tokens?)?details$`)

// partNamed returns the part that a folded column name ends in, or nil.
func partNamed(folded string) *usagePart {
	for at := max(len(folded)-longestName, 0); at < len(folded); at++ {
		part, ok := usageParts()[folded[at:]]
		if !ok {
			continue
		}
		part.scope = breakdown().ReplaceAllString(folded[:at], "")
		// OpenTelemetry's names fold to Anthropic's, but its counts include their parts.
		if len(part.scope) < at || part.scope == openTelemetryUsage {
			part.custom = included
		}
		return &part
	}
	return nil
}

func (p *usagePart) binding() binding {
	if p.kind == grandTotal {
		return binding{field: totalTokens, loose: true, part: p}
	}
	return binding{field: moreInput + field(p.kind.side()), loose: true, part: p}
}

// splitCount cuts a folded name such as responseusageprompttokens into its scope and a usual name of a token count.
func splitCount(folded string) (scope string, b binding, found bool) {
	for at := max(len(folded)-longestName, 0); at < len(folded); at++ {
		if b, ok := usualNames()[folded[at:]]; ok && (b.field == inputTokens || b.field == outputTokens) {
			return folded[:at], b, true
		}
	}
	return "", binding{}, false
}

// flattenedCount finds a count whose nested keys were joined by something other than dots, as in usage_prompt_tokens.
func flattenedCount(folded string) (binding, bool) {
	scope, b, found := splitCount(folded)
	inUsage := strings.HasSuffix(scope, "usage") || strings.HasSuffix(scope, "usagemetadata")
	if !found || !inUsage {
		return binding{}, false
	}
	b.rank += nestedRank
	return b, true
}

// rowUsage is the parts that one row gives beside its input count.
type rowUsage struct {
	columns [partKinds]*column
	tokens  [partKinds]int64
	sums    [2]int64 // by side
}

// usage gathers a row's parts. A log may repeat its counts in several objects, or under two names in one.
func (d *decoder) usage() (u rowUsage, err error) {
	c := &d.cells
	if !c.has(inputTokens) {
		return u, nil
	}
	scope := c.values[inputTokens].column.scope
	for _, more := range c.more {
		part := more.column.binding.part
		if part == nil || part.scope != scope && !d.layout.format.oneUsage {
			continue
		}
		n, err := d.tokens(more)
		if err != nil && part.custom == keptApart {
			return u, err
		}
		if err == nil && (u.columns[part.kind] == nil || n > u.tokens[part.kind]) {
			u.columns[part.kind], u.tokens[part.kind] = more.column, n
		}
	}
	for kind := range grandTotal {
		u.sums[kind.side()] += u.tokens[kind]
	}
	return u, nil
}

func (u *rowUsage) markAdded(side int) {
	for kind := range grandTotal {
		if kind.side() == side && u.tokens[kind] > 0 {
			u.columns[kind].binding.part.added = true
		}
	}
}

// scopeOfCount returns the folded name of the object that a count lies in.
func scopeOfCount(folded string) string {
	if strings.HasPrefix(folded, openTelemetryUsage) { // whose whole name is a usual one
		return openTelemetryUsage
	}
	scope, _, _ := splitCount(folded)
	return scope
}

// counts returns a row's input and output tokens.
func (d *decoder) counts() (counts [2]int64, err error) {
	c := &d.cells
	for side, f := range [...]field{inputTokens, outputTokens} {
		if c.has(f) {
			if counts[side], err = d.tokens(c.values[f]); err != nil {
				return counts, err
			}
		}
	}
	if len(c.more) > 0 {
		err = d.addParts(&counts)
	}
	return counts, err
}

// addParts adds to a row's input and output counts what they leave out.
func (d *decoder) addParts(counts *[2]int64) error {
	for _, more := range d.cells.more {
		if b := more.column.binding; b.part == nil { // the format says that it is kept apart
			n, err := d.tokens(more)
			if err != nil {
				return err
			}
			counts[b.field-moreInput] += n
		}
	}
	u, err := d.usage()
	if err != nil {
		return err
	}
	unexplained := u.tokens[grandTotal] - counts[0] - counts[1]
	hasTotal := u.tokens[grandTotal] > 0
	for side, sum := range u.sums {
		if sum > 0 && d.isApart(&u, side, counts[side], hasTotal, unexplained) {
			counts[side] += sum
			u.markAdded(side)
		}
	}
	if u.tokens[grandTotal] > counts[0]+counts[1] && d.cells.has(outputTokens) && !d.surveying() {
		total := u.columns[grandTotal]
		d.ignore(total, "%q is more than the prompt and the output in some rows; the rest may be cached or "+
			"reasoning tokens that the log does not name, and was left out", total.name)
	}
	return nil
}

// isApart reports whether the parts on one side are missing from its count.
// unexplained is what the row's total has beyond the input and output counts.
func (d *decoder) isApart(u *rowUsage, side int, count int64, hasTotal bool, unexplained int64) bool {
	if hasTotal && (unexplained == u.sums[side] || unexplained == u.sums[0]+u.sums[1]) {
		return true
	}
	addsUp := hasTotal && (unexplained == 0 || unexplained == u.sums[1-side])
	// Gateways estimate reasoning tokens, and may overshoot. Cached tokens are exact,
	// and it is rather the total that a logger works out without them.
	if addsUp && side == 1 {
		return false
	}
	model := d.cells.text(modelLabel)
	var shown, doubtful *column
	var byName bool
	for kind := range grandTotal {
		if kind.side() != side || u.tokens[kind] == 0 {
			continue
		}
		c := u.columns[kind]
		part := c.binding.part
		if u.sums[side] > count && !part.excess[string(model)] {
			if part.excess == nil {
				part.excess = map[string]bool{}
			}
			part.excess[string(model)] = true
		}
		switch {
		case part.custom == keptApart && !addsUp && d.followsItsMaker(kind):
			byName = true
		case part.excess[string(model)]:
			shown = c
		case part.custom == unsettled && !addsUp:
			doubtful = c
		}
	}
	whole := [...]string{"prompt", "output"}[side]
	switch {
	case byName || d.surveying():
	case shown != nil:
		d.noteOnce(shown, "%q is more than the %s in some rows, so it was added to the %[2]s", shown.name, whole)
	case doubtful != nil:
		d.noteOnce(doubtful, "%q was taken to be counted in the %s already; if it is not, add it there", doubtful.name, whole)
	}
	return byName || shown != nil
}

// followsItsMaker is false for Anthropic's names beside OpenAI's prompt_tokens, which gateways make include them.
func (d *decoder) followsItsMaker(kind partKind) bool {
	return kind > cacheWrite || !strings.HasSuffix(d.cells.values[inputTokens].column.folded, "prompttokens")
}

// noteOnce warns about a column that is nevertheless used.
func (d *decoder) noteOnce(c *column, why string, args ...any) {
	if !c.noted {
		c.noted = true
		d.warn("%s: %s", d.base, fmt.Sprintf(why, args...))
	}
}

// surveying is true while the first rows are held back, when nothing is yet settled enough to warn of.
func (d *decoder) surveying() bool { return d.held != nil }

// surveyParts looks through the held rows for parts that exceed their counts, before the first row is read.
func (d *decoder) surveyParts() {
	for i := range d.held {
		d.cells.reset()
		if d.held[i].fault == nil && d.columns.walk(&d.held[i]) == nil && len(d.cells.more) > 0 {
			_, _ = d.counts() // a fault is reported when the row is read
		}
	}
}
