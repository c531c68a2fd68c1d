package describe

import (
	"cmp"
	"path/filepath"

	"tailroom/replay/scenario"
)

// GPUsAsked is GPUs for knobs that have no setup, as when the model does not fit them.
func GPUsAsked(s *scenario.Scenario) string {
	name := s.GPU.Name
	if k, err := scenario.Lookup("gpu"); err == nil {
		name = cmp.Or(name, k.Default)
	}
	tensor, groups := max(s.TensorParallelSize, 1), max(s.DataParallelSize, 1)*max(s.PipelineParallelSize, 1)
	serving := replicaGPUs{tensor * groups, filepath.Base(name)}
	prefill := replicaGPUs{
		cmp.Or(s.PrefillTensorParallelSize, tensor) * groups, filepath.Base(cmp.Or(s.PrefillGPU.Name, name)),
	}
	return fleetGPUs(s, serving, prefill)
}
