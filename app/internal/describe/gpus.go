package describe

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/internal/lazy"
	"tailroom/replay/scenario"
)

// GPUs counts all the GPUs of a fleet: "12 × h100", or "8 × h200 + 2 × l40s" with another type for prefill.
// A fleet that scales has "4–16 × h100", or "4+ × h100" if no max_replicas was given.
func GPUs(setup *scenario.Setup) string {
	serving := replicaGPUs{setup.Deployment.GPUs(), filepath.Base(setup.Deployment.GPU.Name)}
	var prefill replicaGPUs
	if p := setup.Prefill; p != nil {
		prefill = replicaGPUs{p.Deployment.GPUs(), filepath.Base(p.Deployment.GPU.Name)}
	}
	knobs := setup.Used
	knobs.MaxReplicas = setup.Given.MaxReplicas
	return fleetGPUs(&knobs, serving, prefill)
}

// replicaGPUs is what one replica runs on.
type replicaGPUs struct {
	count int
	name  string
}

func fleetGPUs(s *scenario.Scenario, serving, prefill replicaGPUs) string {
	fewest, most := max(s.Replicas, 1), max(s.Replicas, 1) // most is 0 if nothing limits it
	if s.Autoscale == engine.On {
		fewest, most = max(s.MinReplicas, 1), s.MaxReplicas
	} else if hours := s.Schedule(); len(hours) > 0 {
		fewest, most = slices.Min(hours), slices.Max(hours)
	}
	forPrefill, apart := s.PrefillReplicas*prefill.count, ""
	if forPrefill > 0 && prefill.name != serving.name {
		forPrefill, apart = 0, " + "+figure.Count(forPrefill)+" × "+prefill.name
	}
	count := figure.Count(fewest*serving.count + forPrefill)
	switch {
	case most == 0:
		count += "+"
	case most > fewest:
		count += "–" + figure.Count(most*serving.count+forPrefill)
	}
	return count + " × " + serving.name + apart
}

var storedDeployment = lazy.Regexp(`^(.*?) on (?:(\d+) × )?(.+?)(?: \([A-Z0-9, ]+\))?(?:, prefill on (.+))?$`)

// Stored names a stored run's model, and counts its GPUs as GPUs does, from the Deployment and Settings of its entry.
// Every version has stored one replica in the first, and the knobs of the fleet in the second.
func Stored(deployment, settings string) (model, gpus string) {
	fleetKnobs := []string{
		"executor", "replicas", "autoscale", "min_replicas", "max_replicas", "replica_schedule",
		"prefill_replicas", "prefill_tensor_parallel_size", "data_parallel_size", "pipeline_parallel_size",
	}
	var s scenario.Scenario
	for word := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(word, "=")
		if slices.Contains(fleetKnobs, name) && s.Set(name, value) != nil {
			return deployment, figure.Absent
		}
	}
	parts := storedDeployment().FindStringSubmatch(deployment)
	switch {
	case s.Executor == scenario.ExecutorServer: // Tailroom's defaults must not pass for what it cannot see
		return "the server's own", figure.Absent
	case parts == nil:
		return deployment, figure.Absent
	}
	count, _ := strconv.Atoi(parts[2]) // or 0, since a single GPU has no number
	serving := replicaGPUs{max(count, 1), filepath.Base(parts[3])}
	prefill := replicaGPUs{serving.count, cmp.Or(parts[4], serving.name)}
	if size := s.PrefillTensorParallelSize; size > 0 {
		prefill.count = size * max(s.DataParallelSize, 1) * max(s.PipelineParallelSize, 1)
	}
	return parts[1], fleetGPUs(&s, serving, prefill)
}

// StoredLine is Stored in one phrase, as in "llama-3.1-70b on 12 × h100".
func StoredLine(deployment, settings string) string {
	model, gpus := Stored(deployment, settings)
	switch {
	case gpus == figure.Absent:
		return model
	case strings.Contains(deployment, ", prefill on "):
		gpus += " for prefill"
	}
	return model + " on " + gpus
}
