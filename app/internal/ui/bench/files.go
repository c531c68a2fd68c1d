package bench

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
)

// OpenSources is the workbench's, and takes away what was said of the last trace.
func (b *Bench) OpenSources(sources []string, reading read.Options) {
	if len(sources) > 0 {
		b.Banner.Clear()
		b.Workbench.OpenSources(sources, reading)
	}
}

// ReadFailed shows why sources could not be read, or offers a way past it.
func (b *Bench) ReadFailed(sources []string, reading read.Options, err error) {
	if offer := b.options.ReadFailed; offer == nil || !offer(b, sources, reading, err) {
		b.Fail(err)
	}
}

// OpenFiles takes what was dropped on the window: a file that an Opener knows,
// a scenario, a model's config.json, or else the files of one trace.
func (b *Bench) OpenFiles(paths ...string) {
	var traces []string
	for _, path := range paths {
		switch extension := strings.ToLower(filepath.Ext(path)); {
		case slices.ContainsFunc(b.options.Openers, func(open func(*Bench, string) bool) bool { return open(b, path) }):
		case extension == ".yaml" || extension == ".yml":
			b.OpenScenario(path)
		case strings.HasSuffix(filepath.Base(path), "config.json"):
			b.Fail(b.SetKnob("model", path))
		case extension == ".json" && b.openSettings(path):
		default:
			traces = append(traces, path)
		}
	}
	b.OpenSources(traces, read.Options{})
}

// openSettings takes a small JSON file that is a scenario, a model or a GPU, and reports whether it was.
func (b *Bench) openSettings(path string) bool {
	const small = 1 << 20
	if info, err := os.Stat(path); err != nil || info.Size() > small {
		return false
	}
	var s scenario.Scenario
	if s.ApplyFile(path) == nil && !workbench.Same(s, scenario.Scenario{}) {
		b.SetOwnScenario(s)
		return true
	}
	return b.SetKnob("model", path) == nil || b.SetKnob("gpu", path) == nil
}

// OpenScenario replaces the knobs with those of a file.
func (b *Bench) OpenScenario(path string) {
	var s scenario.Scenario
	if err := s.ApplyFile(path); err != nil {
		b.Fail(err)
		return
	}
	b.Banner.Clear()
	b.SetOwnScenario(s)
	if workbench.Same(s, scenario.Scenario{}) {
		b.Notify(text.Line(filepath.Base(path)) + " sets no knob, so all have their defaults.")
	}
}

// ChooseTrace asks for a file or a folder, and opens it.
func (b *Bench) ChooseTrace() {
	kit.OpenFileOrFolder(b.Window, "Open a trace", func(path string) { b.OpenFiles(path) })
}
