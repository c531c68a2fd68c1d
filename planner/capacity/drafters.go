package capacity

import (
	"context"
	"fmt"
	"math"
	"slices"

	"tailroom/engine"
	"tailroom/internal/drafters"
	"tailroom/internal/figure"
	"tailroom/planner/internal/search"
)

// tryDrafters sizes the planned layout for the worst and the best of the published drafters.
func (p *planner) tryDrafters(ctx context.Context, planned *sizing) error {
	low, high := drafters.Range(p.base.HasDraftModel())
	cases, err := p.cases(ctx, planned, []float64{low, high}, search.WithDrafter)
	for i := range cases {
		c := &cases[i]
		c.AcceptanceLength = search.WithDrafter(p.base, c.Factor).AcceptanceLength
		c.Factor = math.Round(100*c.AcceptanceLength/engine.UsualAcceptanceLength(p.base.NumSpeculativeTokens)) / 100
	}
	p.update(func(r *Report) {
		r.Acceptance = cases
		r.Notes = slices.Concat(r.Notes, missesWithDrafter(cases))
	})
	return err
}

// missesWithDrafter warns of each drafter that would take the fleet past its SLOs.
func missesWithDrafter(cases []Case) (notes []string) {
	for _, c := range cases {
		if c.Planned.Met {
			continue
		}
		note := fmt.Sprintf("If the acceptance length is %g, the planned fleet %s.", c.AcceptanceLength, c.Planned)
		if c.Fleet != nil {
			note += fmt.Sprintf(" It would then take %s.", figure.Plural(c.Fleet.GPUs, "GPU"))
		}
		notes = append(notes, note)
	}
	return notes
}
