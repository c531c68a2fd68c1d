package describe

import (
	"cmp"
	"path/filepath"

	"tailroom/replay/scenario"
)

// GPUsAsked is GPUs for knobs that may be refused, as when the model does not fit them.
func GPUsAsked(s *scenario.Scenario) string {
	if setup, err := scenario.Resolve(*s); err == nil {
		return GPUs(setup)
	}
	name := s.GPU.Name
	if k, err := scenario.Lookup("gpu"); err == nil {
		name = cmp.Or(name, k.Default)
	}
	tensor, groups := max(s.TensorParallelSize, 1), max(s.DataParallelSize, 1)*max(s.PipelineParallelSize, 1)
	return fleetGPUs(s, replicaGPUs{tensor * groups, filepath.Base(name)},
		replicaGPUs{cmp.Or(s.PrefillTensorParallelSize, tensor) * groups, filepath.Base(cmp.Or(s.PrefillGPU.Name, name))})
}
