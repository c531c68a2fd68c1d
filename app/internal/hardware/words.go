package hardware

import (
	"cmp"
	"fmt"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/engine/cuda"
	"tailroom/internal/figure"
)

// Fact is one named figure of a card.
type Fact struct{ Name, Value string }

// Facts describes a card, leaving out what it did not report.
func (c Card) Facts() (facts []Fact) {
	add := func(known bool, name, format string, args ...any) {
		if known {
			facts = append(facts, Fact{name, fmt.Sprintf(format, args...)})
		}
	}
	now, limit := c.Now, ""
	if c.PowerLimitWatts > 0 {
		limit = fmt.Sprintf(" of %.0f W", c.PowerLimitWatts)
	}
	add(c.UUID != "", "UUID", "%s", c.UUID)
	add(true, "In the catalogue", "%s", cmp.Or(c.Catalogue, "no"))
	add(c.Major > 0, "Compute capability", "%d.%d", c.Major, c.Minor)
	add(now.MemoryUsedBytes >= 0, "Memory in use", "%s of %s", figure.Bytes(now.MemoryUsedBytes), figure.Bytes(c.MemoryBytes))
	add(now.Utilization >= 0, "Utilisation", "%s", figure.Percent(now.Utilization))
	add(now.SMClockMHz >= 0 && now.MemoryClockMHz >= 0, "Clocks",
		"%s MHz, memory %s MHz", figure.Count(now.SMClockMHz), figure.Count(now.MemoryClockMHz))
	add(now.PowerWatts >= 0, "Power", "%.0f W%s", now.PowerWatts, limit)
	add(now.Celsius >= 0, "Temperature", "%d °C", now.Celsius)
	add(now.Processes >= 0, "Programs computing", "%d", now.Processes)
	add(now.Throttle.Causes() != nil, "Throttled by", "%s", strings.Join(now.Throttle.Causes(), " and "))
	add(c.MIG, "MIG", "on; the engine would get one instance")
	return facts
}

// DriverLine names the driver, or is empty without one.
func (r *Report) DriverLine() string {
	if r.Driver == nil {
		return ""
	}
	return fmt.Sprintf("NVIDIA driver %s, for CUDA up to %d.%d", text.Line(r.Driver.Driver), r.Driver.CUDA/1000, r.Driver.CUDA%1000/10)
}

// Verdict says in a sentence whether the engine can run.
func (e *Engine) Verdict() string {
	switch {
	case !e.Ready:
		return "The cuda executor cannot run here."
	case e.Card.StandIn:
		return "The cuda executor runs on a stand-in for a GPU, so it measures nothing."
	}
	return fmt.Sprintf("The cuda executor can run on the %s, which has %s free.", e.Card.Name, figure.Bytes(e.Card.FreeBytes))
}

// ChoiceLine says which of several cards the engine took, and how to choose another. With fewer it is empty.
func (r *Report) ChoiceLine() string {
	if len(r.Cards) < 2 || !r.Engine.Ready {
		return ""
	}
	taken := r.Engine.Card.UUID
	for _, c := range r.Cards {
		if c.UUID == taken {
			taken = fmt.Sprintf("GPU %d", c.Index)
		}
	}
	return "That is " + taken + ". To choose another, set CUDA_VISIBLE_DEVICES to its UUID, " +
		"because CUDA numbers the cards in another order."
}

// BLASLine names the cuBLAS that a card's worker loaded.
func BLASLine(c *cuda.Card) string {
	return fmt.Sprintf("cuBLAS %d.%d from %s", c.BLASVersion/10000, c.BLASVersion%10000/100, c.BLAS)
}
