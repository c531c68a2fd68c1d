package steptime

import (
	"tailroom/engine"
	"tailroom/engine/deploy"
)

// drafter prices the draft model, which runs after the model itself, once for each draft. Its first
// pass takes every token of the batch, to fill its own KV, and each later one a token for each sequence.
type drafter struct {
	costs
	passes float64
}

// newDrafter returns nil for a deployment that has no draft model.
func newDrafter(d deploy.Deployment, k constants, f Factors) *drafter {
	its, shard, ok := d.Drafter()
	if !ok {
		return nil
	}
	its.Speculation = d.Speculation
	return &drafter{costs: price(its, shard, k, f), passes: float64(d.Speculation.Tokens)}
}

// overPass is a pass without its attention. The host launches each by itself, so none is shorter than that takes.
func (d *drafter) overPass(seqs, tokens int) float64 { return max(d.pass(seqs, tokens), d.launches) }

func (d *drafter) time(t *engine.Totals) float64 {
	seqs := t.Decodes + t.Prefills
	later := d.overPass(seqs, seqs) + d.full.key*float64(t.DecodeContext+t.PrefillContext) +
		d.windowed.key*float64(t.DecodeWindowContext)
	if t.Prefills+t.Drafts == 0 {
		return d.passes * later
	}
	keys, pairs := d.mixedAttention(t)
	return d.overPass(seqs, t.Tokens()) + keys + pairs + (d.passes-1)*later
}
