package workbench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailroom/internal/figure"
	"tailroom/replay/scenario"
)

// Remedy is a change of the knobs that cures a refusal.
type Remedy struct {
	Label    string // of a button
	Scenario scenario.Scenario
}

// Remedies cure the Problem, the likeliest first.
func (w *Workbench) Remedies() []Remedy { return RemediesFor(w.knobs, w.problem) }

// RemediesFor lists up to two changes under which refused knobs resolve. They make the
// knobs valid, and whether they then meet the SLOs is for the replay to say.
func RemediesFor(s scenario.Scenario, problem error) (remedies []Remedy) {
	const most = 2
	var refusal *scenario.Error
	if !errors.As(problem, &refusal) {
		return nil
	}
	for _, cure := range []func(scenario.Scenario, *scenario.Error) []Remedy{
		moreGPUs, shorterContext, fitTheBudget, withoutTheSLO, byDefault,
	} {
		for _, r := range cure(s, refusal) {
			isNew := !slices.ContainsFunc(remedies, func(o Remedy) bool { return Same(o.Scenario, r.Scenario) })
			if _, err := scenario.Resolve(r.Scenario); err == nil && isNew && !Same(r.Scenario, s) {
				remedies = append(remedies, r)
			}
		}
	}
	return remedies[:min(len(remedies), most)]
}

func changed(s scenario.Scenario, change func(*scenario.Scenario)) scenario.Scenario {
	s = s.Clone()
	change(&s)
	return s
}

// moreGPUs doubles a replica until the model fits: across a node by tensor parallelism, and then by stages.
func moreGPUs(s scenario.Scenario, refusal *scenario.Error) []Remedy {
	const maxStages = 8
	if !slices.Contains(refusal.Knobs, "gpu_memory_utilization") {
		return nil
	}
	perNode := cmp.Or(s.GPUsPerNode, 8)
	for s = s.Clone(); s.PipelineParallelSize < maxStages; {
		if tp := max(s.TensorParallelSize, 1); tp < perNode {
			s.TensorParallelSize = 2 * tp
		} else {
			s.PipelineParallelSize = 2 * max(s.PipelineParallelSize, 1)
		}
		setup, err := scenario.Resolve(s)
		if err != nil {
			continue
		}
		label := fmt.Sprintf("Use %d GPUs", setup.Deployment.GPUs())
		if s.Replicas > 1 || s.PrefillReplicas > 0 || s.Scales() {
			label += " a replica"
		}
		return []Remedy{{label, s}}
	}
	return nil
}

// shorterContext finds the longest power of two that a sequence may have.
func shorterContext(s scenario.Scenario, refusal *scenario.Error) []Remedy {
	if !slices.Contains(refusal.Knobs, "max_model_len") {
		return nil
	}
	s = s.Clone()
	for s.MaxModelLen = 1 << 20; s.MaxModelLen >= 1<<10; s.MaxModelLen /= 2 {
		if _, err := scenario.Resolve(s); err == nil {
			return []Remedy{{"Limit requests to " + figure.Plural(s.MaxModelLen, "token"), s}}
		}
	}
	return nil
}

// fitTheBudget moves the budget, or the knob that has outgrown it.
func fitTheBudget(s scenario.Scenario, refusal *scenario.Error) []Remedy {
	if !slices.Contains(refusal.Knobs, "max_num_batched_tokens") {
		return nil
	}
	used := s.Config
	if setup, err := scenario.Resolve(changed(s, func(s *scenario.Scenario) { s.PrefillFloor = 0 })); err == nil {
		used = setup.Used.Config
	}
	set := func(name string, value int) Remedy {
		k, _ := scenario.Lookup(name)
		with := changed(s, func(s *scenario.Scenario) { _ = k.Set(s, fmt.Sprint(value)) }) // or else it is no change
		return Remedy{"Set " + k.Label + " to " + figure.Count(value), with}
	}
	switch budget := used.MaxNumBatchedTokens; {
	case budget == 0:
	case refusal.Knobs[0] == "max_num_seqs":
		return []Remedy{set("max_num_seqs", budget), set("max_num_batched_tokens", used.MaxNumSeqs)}
	case refusal.Knobs[0] == "prefill_floor":
		return []Remedy{set("prefill_floor", budget/2), set("max_num_batched_tokens", 2*s.PrefillFloor)}
	}
	return nil
}

// withoutTheSLO drops an SLO on a class, or on sessions, that the trace does not have.
func withoutTheSLO(s scenario.Scenario, refusal *scenario.Error) []Remedy {
	for i, slo := range s.SLOs {
		if strings.HasPrefix(refusal.Message, "slo "+slo.String()+":") {
			without := changed(s, func(s *scenario.Scenario) { s.SLOs = slices.Delete(s.SLOs, i, i+1) })
			return []Remedy{{"Remove that SLO", without}}
		}
	}
	return nil
}

// byDefault unsets each knob at fault, except those that say what the user serves and on what.
func byDefault(s scenario.Scenario, refusal *scenario.Error) (remedies []Remedy) {
	for _, name := range refusal.Knobs {
		k, err := scenario.Lookup(name)
		if err != nil || name == "model" || name == "gpu" {
			continue
		}
		if unset := s.Clone(); k.Set(&unset, "") == nil {
			remedies = append(remedies, Remedy{"Reset " + k.Label, unset})
		}
	}
	return remedies
}
