package capacity

import (
	"context"
	"fmt"
	"slices"

	"tailroom/internal/figure"
	"tailroom/planner/internal/search"
)

// tryDrafters sizes the planned layout for the worst and the best of the published drafters.
func (p *planner) tryDrafters(ctx context.Context, planned *sizing) error {
	cases, err := p.cases(ctx, planned, []float64{search.WorseDrafter, search.BetterDrafter}, search.WithDrafter)
	for i := range cases {
		cases[i].AcceptanceLength = search.WithDrafter(p.base, cases[i].Factor).AcceptanceLength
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
