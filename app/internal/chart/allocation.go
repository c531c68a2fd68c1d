package chart

import (
	"fmt"
	"slices"

	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// tokenUse is one thing that a step's budget goes to.
type tokenUse struct {
	name   string
	color  Color
	tokens func(*column) int64
}

// draftUses is empty for a run without drafts.
func (r *Run) draftUses() []tokenUse {
	if r.run.Summary.Speculation == nil {
		return nil
	}
	return []tokenUse{
		{"accepted drafts", AcceptedDraft, func(c *column) int64 { return c.AcceptedDrafts }},
		{"wasted drafts", WastedDraft, func(c *column) int64 { return c.Drafts - c.AcceptedDrafts }},
	}
}

// Allocation shows the tokens of each iteration, with the budget and the floor. Prefill stands on the axis, so that it
// can be read against the floor, under decode and drafts. A bin shows its mean step, and a mark at its largest.
func (r *Run) Allocation(v View) *Chart {
	c, columns := r.overSteps(v, "Tokens per iteration", Axis{Unit: Count})
	peak, stepLabel := Area{Color: Muted, Tops: true, Joined: true}, "step time"
	if binned(columns) {
		peak.Name, c.Y.Label, stepLabel = "largest step", "mean of nearby steps", "longest step"
		for i := range columns {
			peak.Blocks = append(peak.Blocks, columns[i].block(0, float64(columns[i].MaxTokens)))
		}
	}
	if r.run.Setup.Deployment.Stages() > 1 {
		stepLabel += ", a stage"
	}
	drafts := r.draftUses()
	uses := slices.Concat([]tokenUse{
		{"prefill", Prefill, func(c *column) int64 { return c.PrefillTokens }},
		{"decode", Decode, func(c *column) int64 { return c.DecodeTokens }},
	}, drafts)
	c.Layers = slices.Concat([]Layer{peak}, stack(columns, uses), r.budgetRules(r.complete(v)))
	if binned(columns) {
		c.cutScale(usualTokens(columns, uses), peak.Blocks)
	}
	c.Describe = describeColumns(columns, func(col *column) []Row {
		rows := []Row{{Prefill, "prefill tokens", spread(col.mean(col.PrefillTokens), col.MinPrefill, col.MaxPrefill)}}
		if len(drafts) > 0 { // in one row, since a chart in a stack has no height for more
			rows = append(rows, Row{AcceptedDraft, "drafts", fmt.Sprintf("%s accepted, %s wasted",
				figure.Compact(col.mean(col.AcceptedDrafts)), figure.Compact(col.mean(col.Drafts-col.AcceptedDrafts)))})
		}
		return append(rows,
			Row{Decode, "decode tokens", spread(col.mean(col.DecodeTokens), col.MinDecodes, col.MaxDecodes)},
			Row{Auto, stepLabel, result.Latency(col.Longest).String()})
	})
	return c
}

// usualTokens is the mean step that all but a twentieth of the bins keep within.
func usualTokens(columns []column, uses []tokenUse) float64 {
	means := make([]float64, len(columns))
	for i := range columns {
		for _, use := range uses {
			means[i] += columns[i].mean(use.tokens(&columns[i]))
		}
	}
	slices.Sort(means)
	return means[len(means)*19/20]
}

// stack piles the uses up in their order, and returns the top one first, as the legend lists them.
func stack(columns []column, uses []tokenUse) []Layer {
	var layers []Layer
	heights := make([]float64, len(columns))
	for _, use := range uses {
		area := Area{Name: use.name, Color: use.color, Stacked: true}
		for i := range columns {
			if tokens := columns[i].mean(use.tokens(&columns[i])); tokens > 0 {
				area.Blocks = append(area.Blocks, columns[i].block(heights[i], heights[i]+tokens))
				heights[i] += tokens
			}
		}
		layers = append(layers, area)
	}
	slices.Reverse(layers)
	return layers
}

func (r *Run) budgetRules(v View) []Layer {
	used := &r.run.Setup.Used
	if shown := r.replicas(v); len(shown) == 1 && shown[0].Role == result.RolePrefill && r.run.Setup.Prefill != nil {
		used = &r.run.Setup.Prefill.Used
	}
	budget, floor := float64(used.MaxNumBatchedTokens), float64(used.PrefillFloor)
	if budget == 0 {
		return nil
	}
	rules := []Layer{Rule{Name: "budget " + figure.Compact(budget), Color: Ink, At: budget, Optional: true}}
	if floor > 0 {
		rules = append(rules, Rule{Name: "floor " + figure.Compact(floor), Color: Series(0), At: floor, Optional: true})
	}
	return rules
}

// spread writes a bin's mean with its extremes, or its one value.
func spread(mean float64, least, most int32) string {
	if least == most {
		return figure.Compact(mean)
	}
	return fmt.Sprintf("%s  (%s to %s)",
		figure.Compact(mean), figure.Compact(float64(least)), figure.Compact(float64(most)))
}
