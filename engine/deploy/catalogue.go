package deploy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"tailroom/assets/catalogue"
)

// table is a catalogue: JSON objects, one a line, each beginning with its name.
// A look-up decodes only the line it needs.
type table string

const linePrefix = `{"name": "`

func (t table) names() []string {
	var names []string
	for line := range strings.Lines(string(t)) {
		names = append(names, lineName(line))
	}
	return names
}

// find ignores hyphens, so that "rtx4090" and "qwen-3-8b" are understood.
func (t table) find(name string) (string, bool) {
	name = strings.ReplaceAll(name, "-", "")
	for line := range strings.Lines(string(t)) {
		if strings.ReplaceAll(lineName(line), "-", "") == name {
			return line, true
		}
	}
	return "", false
}

func lineName(line string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(line, linePrefix), `"`)
	return name
}

// plainName spells a name as the catalogues do.
func plainName(name string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(name), "_", " ")), "-")
}

func nearest(name string, names []string) string {
	name = name[:min(len(name), 100)]
	return slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
}

// ModelNames lists the catalogue's models.
func ModelNames() []string { return table(catalogue.Models).names() }

// LookupModel finds a model in the catalogue, by its name there or by a Hugging
// Face id such as "meta-llama/Llama-3.1-8B-Instruct". An id that ends in a
// number format, such as "-FP8" or "-AWQ", gives the model in that format.
func LookupModel(name string) (Model, error) {
	key := plainName(name)
	key = strings.TrimPrefix(key[strings.LastIndexByte(key, '/')+1:], "meta-")
	words := strings.Split(key, "-")
	quantization := ""
	for n := len(words); n > 0; n-- {
		if line, ok := table(catalogue.Models).find(strings.Join(words[:n], "")); ok {
			var m Model
			err := json.Unmarshal([]byte(line), &m)
			if quantization != "" && quantization != m.Quantization {
				m.Name += "-" + quantization
				m.Quantization, m.OnlyExpertsQuantized = quantization, false
			}
			return m, err
		}
		if q, ok := QuantizationNamed(words[n-1]); ok && q != auto {
			quantization = q
		} else if !isReleaseWord(words[n-1]) && (words[n-1] != "v0.1" || words[0] != "mixtral") { // Mistral 7B v0.1 has a shape of its own
			break
		}
	}
	return Model{}, fmt.Errorf("unknown model %q: the nearest in the catalogue is %s, and the path of a config.json gives any other", name, nearest(key, ModelNames()))
}

// isReleaseWord reports whether a word at the end of a model's id leaves its shape as it is.
func isReleaseWord(word string) bool {
	switch word {
	case "instruct", "chat", "it", "pt", "base", "hf", "thinking", "dynamic", "block", "quantized", "17b", "16e", "128e", "v0.2", "v0.3":
		return true
	}
	const dateDigits = 4 // as in 2507 and 0528
	return len(word) == dateDigits && strings.Trim(word, "0123456789") == ""
}
