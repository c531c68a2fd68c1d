package read

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"tailroom/internal/lazy"
	"tailroom/replay/read/internal/scalar"
	"tailroom/replay/trace"
)

// replySet finds replies that were logged on several lines, each with the
// reply's usage. It keeps hashes of their ids, and only while reading.
type replySet map[replyKey]reply

type replyKey struct {
	id      uint64
	input   int32
	arrival time.Duration // 0 where the lines of one reply have times of their own
}

// reply is the request that a reply's first line became, and the most that any of its lines says was generated.
type reply struct {
	index    int
	output   int32
	status   trace.Status
	noOutput bool
}

// replyKey identifies the reply that the row in d.cells is about, if the row names one.
func (d *decoder) replyKey(r *trace.Request) (key replyKey, named bool) {
	c := &d.cells
	if !c.has(replyID) || !c.has(inputTokens) {
		return key, false
	}
	id := c.values[replyID]
	if id.column.binding.loose {
		// An id that is not beside the usage may be a prompt's, in a trace that sends it many times.
		owner, inUsage := strings.CutSuffix(c.values[inputTokens].column.scope, "usage")
		if !inUsage || id.column.folded != owner+"id" {
			return key, false
		}
		if !isMessageID(id.column) {
			key.arrival = r.Arrival
		}
	}
	key.id, key.input = hashText(id.text), r.Input
	if _, isNumber := scalar.ParseNumber(id.text); isNumber { // which another file may use again
		key.id = hashText([]byte(d.file.Name), id.text)
	}
	return key, true
}

func isMessageID(c *column) bool { return strings.HasSuffix(c.name, "message.id") }

// mayNameReplies reports whether a JSON key's ids are worth remembering, which costs time and memory.
func mayNameReplies(c *column) bool {
	if c.number > 0 || c.key != "id" {
		return false
	}
	ids := slices.SortedFunc(slices.Values(c.samples), bytes.Compare)
	return isMessageID(c) || len(slices.CompactFunc(ids, bytes.Equal)) < len(c.samples)
}

// mergeReply adds what a row says to an earlier row about the same reply, and reports whether there was one.
func (d *decoder) mergeReply(key replyKey, r *trace.Request, noOutput bool) bool {
	first, seen := d.replies[key]
	if !seen {
		return false
	}
	if first.noOutput && !noOutput {
		first.noOutput, first.status = false, r.Status
		d.noOutput--
	}
	first.output = max(first.output, r.Output)
	d.replies[key] = first
	return true
}

// complete gives each reply's request the output that its later lines showed.
func (s replySet) complete(added []trace.Request) {
	for _, r := range s {
		added[r.index].Output, added[r.index].Status = r.output, r.status
	}
}

// replyTimePath matches the time of a provider's reply that lies inside a record about it.
var replyTimePath = lazy.Regexp(`\b(response|body|completion|message)\.(created|created_at)$`)

// takeReplyTime gives records that have no time of their own that of the reply inside them.
func (l *layout) takeReplyTime(columns []*column) {
	if !l.format.open || l.best[arrivalTime] != nil || l.mapped[arrivalTime] != "" {
		return
	}
	for _, c := range columns {
		if len(c.samples) > 0 && replyTimePath().MatchString(c.name) {
			c.bound, c.binding, l.best[arrivalTime] = true, binding{field: arrivalTime, loose: true}, c
			return
		}
	}
}

// counting is where a row of an unknown format had its counts, and what they were.
type counting struct {
	column        *column
	input, output int32
}

// echoesRowBefore reports whether a row gives the counts of the one before in
// another object, as an agent's telemetry does. Other counts there get a warning.
func (d *decoder) echoesRowBefore(r *trace.Request) bool {
	before, now := d.latest, counting{d.cells.values[inputTokens].column, r.Input, r.Output}
	d.latest = now
	if before.column == nil || before.column.scope == now.column.scope {
		return false
	}
	if before.input == now.input && before.output == now.output {
		d.latest = counting{} // so that the next request is not compared with an echo
		return true
	}
	if !d.severalCounts {
		d.severalCounts = true
		d.warn("%s has counts under %q in some rows and %q in others; if one repeats or sums the other, "+
			"choose with --input-column and --output-column", d.base, before.column.name, now.column.name)
	}
	return false
}
