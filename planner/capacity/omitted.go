package capacity

import (
	"slices"

	"tailroom/internal/drafters"
	"tailroom/internal/figure"
)

// notSearched lists what might give a cheaper fleet, and is in none of the offers.
func (c *catalogue) notSearched(offers []*offer) (left []string) {
	widest, stages := 0, 1
	for _, o := range offers {
		for _, layout := range o.layouts {
			stages = max(stages, layout.PipelineParallel)
			widest = max(widest, layout.ReplicaGPUs())
		}
	}
	add := func(isLeft bool, words string) {
		if isLeft {
			left = append(left, words)
		}
	}
	o := c.options
	add(len(c.gpus) == 1, "other types of GPU")
	left = append(left, "replicas of over "+figure.Plural(widest, "GPU"))
	add(o.searches(stagesKnob, &c.base) && stages == 1, "pipelines")
	splits := c.splits()
	add(!slices.Contains(splits, false), "fleets without a split")
	add(!slices.Contains(splits, true), "split fleets")
	add(slices.Contains(splits, true), "prefill replicas with a layout of their own")
	add(slices.Contains(splits, true) && len(c.gpus) > 1, "some pairs of GPUs for prefill and decode")
	add(o.asksAboutDrafts(&c.base), "speculation, but for a trial of "+figure.Plural(drafters.Drafts, "draft"))
	if held := c.held(); len(held) > 0 {
		left = append(left, "other values of "+figure.And(held))
	}
	return append(left, "other formats of the weights", "scheduler knobs other than the budget (tune tries those)")
}

// held lists the knobs that a plan could search, and that the user has set, held or given a list for.
func (c *catalogue) held() (knobs []string) {
	hasExperts := c.reference != nil && c.reference.Deployment.Model.Experts.Layers > 0
	for _, knob := range searchableKnobs() {
		needsExperts := knob == ranksKnob || knob == expertsKnob
		if !c.options.searches(knob, &c.base) && (hasExperts || !needsExperts) {
			knobs = append(knobs, knob)
		}
	}
	return knobs
}
