package deploy

import (
	"strings"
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
