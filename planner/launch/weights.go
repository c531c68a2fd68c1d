package launch

import (
	"path/filepath"
	"strings"

	"tailroom/engine/deploy"
	"tailroom/internal/hub"
	"tailroom/replay/scenario"
)

// unknownWeights stands in a command for weights that the user has to name.
const unknownWeights = "MODEL"

// chooseWeights returns what the engine should load, and a note if the user must still name it.
func chooseWeights(su *scenario.Setup, o Options) (weights, note string) {
	model, own := su.Used.Model, o.ownWeights(su)
	switch {
	case o.Weights != "":
		weights = o.Weights
	case o.Target == LlamaCpp:
		return "MODEL.gguf", "Put the path of the GGUF file in place of MODEL.gguf."
	case own != "":
		weights = own
	case model.Data != "" && filepath.Base(model.Name) == "config.json":
		weights = filepath.Dir(model.Name)
	case model.Data == "" && strings.Contains(model.Name, "/"), hub.IsID(model.Name):
		weights = model.Name
	case model.Data == "":
		weights = deploy.ModelID(su.Deployment.Model.Name)
	}
	switch {
	case weights == "":
		return unknownWeights, "Put the model's Hugging Face id or folder in place of MODEL."
	case strings.HasPrefix(weights, "-"):
		return "./" + weights, "" // not a flag
	}
	return weights, ""
}

// ownWeights is the path or id by which the user's own text names a setup's model of the catalogue, or "".
// The catalogue's id would load other weights of the same shape, such as a chat model's in place of a base model's.
func (o Options) ownWeights(su *scenario.Setup) string {
	if o.Origin == nil || su.Used.Model.Data != "" {
		return ""
	}
	isTheModel := func(name string) bool {
		model, err := deploy.LookupModel(name)
		return err == nil && model.Name == su.Deployment.Model.Name
	}
	if loaded := o.Origin.Value("--model"); strings.Contains(loaded, "/") {
		// A folder's name may say nothing, and the model is then known by the name that it is served under.
		read, _, _ := o.Origin.Fill(scenario.Scenario{GPU: su.Used.GPU}) // on an error it has no model
		if isTheModel(loaded) || read.Model.Data == "" && isTheModel(read.Model.Name) {
			return loaded
		}
	}
	if id := o.Origin.ModelID(); isTheModel(id) {
		return id
	}
	return ""
}

// noteStoredFormat tells a setup that asks for FP8 that its weights are stored so, where their name says it.
func noteStoredFormat(su *scenario.Setup, weights string) {
	named, err := deploy.LookupModel(filepath.Base(weights))
	if err != nil || named.Quantization != "fp8" {
		return
	}
	for ; su != nil; su = su.Prefill {
		if su.Deployment.WeightFormat() == "fp8" {
			su.Deployment.Model.Quantization = "fp8"
		}
	}
}
