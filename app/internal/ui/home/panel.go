package home

import (
	"fmt"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/sweep"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
)

// panel is the sliders, and under them every other knob in folding sections.
type panel struct {
	b        *bench.Bench
	content  fyne.CanvasObject
	sections []*section
	controls []*kit.Knob // built so far
	tracks   *tracks
}

type section struct {
	*kit.Section
	title string
	names []string // of its knobs
}

// Keys that are not knobs, but can be blamed as knobs are.
const (
	keySLO     = "slo"
	keyClasses = "classes"
)

// sectionOf places a knob. Those that are not named here go by their group, so a new knob needs no line.
func sectionOf(k *scenario.Knob) string {
	switch k.Name {
	case "gpu_memory_utilization", "num_gpu_blocks_override", "block_size", "kv_cache_dtype", "max_model_len",
		"enable_prefix_caching", "kv_groups", "prefix_cache_retention_interval",
		"kv_offloading_size", "kv_offloading_gbps":
		return "KV"
	case "autoscale", "min_replicas", "max_replicas", "autoscale_metric", "autoscale_target", "autoscale_interval",
		"scale_up_window", "scale_down_window", "replica_schedule", "schedule_start":
		return "Autoscaling"
	case "slo_window":
		return "SLOs"
	case "num_speculative_tokens", "speculative_method", "acceptance_length":
		return "Speculation"
	case "kv_admission", "watermark", "default_max_tokens", "admit_ttft",
		"max_num_queued_reqs", "max_num_queued_tokens":
		return "Admission"
	}
	switch k.Group {
	case scenario.GroupEngine, scenario.GroupPolicy:
		return "Scheduling"
	case scenario.GroupExecutor:
		return "Timing"
	default:
		return string(k.Group)
	}
}

func newPanel(b *bench.Bench) *panel {
	p := &panel{b: b, tracks: &tracks{b: b}}
	key, tip := newTrackKey(p.tracks, func() { p.focus(keySLO) }), newTrackTip(p.tracks)
	sliders := p.newSliders(tip)
	list := kit.Column(0, kit.Inset(4, 3, kit.Column(1, sliders, key.content)))

	titles := []string{"KV", "Admission", "SLOs", "Classes", "Scheduling", "Speculation"}
	members := map[string][]string{"SLOs": {keySLO}, "Classes": {keyClasses}}
	for _, k := range scenario.Knobs() {
		if title := sectionOf(k); !slices.Contains(SliderKnobs(), k.Name) {
			if members[title] = append(members[title], k.Name); !slices.Contains(titles, title) {
				titles = append(titles, title)
			}
		}
	}
	for _, title := range titles {
		s := &section{title: title, names: members[title]}
		s.Section = kit.NewSection(title, func() fyne.CanvasObject { return container.NewPadded(p.build(s.names)) })
		p.sections = append(p.sections, s)
		list.Objects = append(list.Objects, widget.NewSeparator(), s.Container)
	}
	scroll := container.NewVScroll(kit.Inset(9, 3, list))
	p.content = container.NewStack(kit.NewSurface(kit.Inset(1, 3, scroll)), tip.layer)
	b.On(workbench.ScenarioChanged, p.update)
	p.update()

	p.tracks.inSight = func() bool { return scroll.Offset.Y <= sliders.Size().Height && kit.OnScreen(sliders) }
	p.tracks.changed = func() {
		key.update()
		tip.update()
	}
	scroll.OnScrolled = func(fyne.Position) { p.tracks.consider() }
	p.tracks.follow()
	return p
}

func (p *panel) newSliders(tip *trackTip) fyne.CanvasObject {
	column := kit.Column(4)
	for i, name := range SliderKnobs() {
		control := withSlider(p.b, p.control(Knob(name)))
		control.Slider.Unfilled = true
		control.Slider.OnLook = func(stop int) { tip.look(sweep.Stop{Track: i, Index: stop}) }
		p.tracks.sliders = append(p.tracks.sliders, &slider{control: control})
		column.Add(control)
	}
	return column
}

// Knob is the declaration of a knob that is known to exist.
func Knob(name string) *scenario.Knob {
	all := scenario.Knobs()
	return all[slices.IndexFunc(all, func(k *scenario.Knob) bool { return k.Name == name })]
}

func (p *panel) control(k *scenario.Knob) *kit.Knob {
	control := newControl(p.b, k)
	control.OnHelp = func(help string) {
		p.b.Help(help)
		p.tracks.consider() // the keyboard may have scrolled the panel, of which Fyne does not tell
	}
	p.controls = append(p.controls, control)
	return control
}

func newControl(b *bench.Bench, k *scenario.Knob) *kit.Knob {
	control := kit.NewKnob(k)
	control.OnSet = func(text string, again bool) error { return b.DragKnob(k.Name, text, again) }
	control.OnHelp = b.Help
	return control
}

// NewControl returns a knob's control that sets and follows the workbench, for use on another screen.
func NewControl(b *bench.Bench, k *scenario.Knob) *kit.Knob {
	control := newControl(b, k)
	if slices.Contains(SliderKnobs(), k.Name) {
		withSlider(b, control).Slider.OnLook = func(stop int) { explainStop(b, control, stop) }
	}
	b.On(workbench.ScenarioChanged, func() { display(b, control) })
	display(b, control)
	return control
}

func (p *panel) build(names []string) fyne.CanvasObject {
	rows := kit.Column(4)
	for _, name := range names {
		switch name {
		case keySLO:
			rows.Add(NewSLOEditor(p.b))
		case keyClasses:
			rows.Add(newClassEditor(p.b))
		default:
			control := p.control(Knob(name))
			display(p.b, control)
			rows.Add(control)
		}
	}
	return rows
}

func display(b *bench.Bench, control *kit.Knob) {
	given := b.Scenario()
	mark, tone := "", kit.Muted
	if control.Slider != nil {
		mark = placeSlider(b, control, &given)
	}
	if b.Blames(control.Name()) {
		mark, tone = "refused", kit.Warn
	}
	control.Mark(mark, tone)
	control.Display(&given, usedKnobs(b), "", kit.Muted)
}

// usedKnobs has the defaults, from the last run while the knobs do not resolve. It may be nil.
func usedKnobs(b *bench.Bench) *scenario.Scenario {
	switch {
	case b.Setup() != nil:
		return &b.Setup().Used
	case b.Run() != nil:
		return &b.Run().Setup.Used
	}
	return nil
}

func (p *panel) update() {
	given := p.b.Scenario()
	for _, s := range p.sections {
		s.summarise(p.b, &given)
	}
	for _, control := range p.controls {
		display(p.b, control)
	}
}

// summarise says how many of the section's knobs are set, and opens it on one that is at fault.
func (s *section) summarise(b *bench.Bench, given *scenario.Scenario) {
	count := 0
	for _, name := range s.names {
		switch {
		case name == keySLO:
			count = len(given.SLOs)
		case name == keyClasses:
			count = len(given.Classes)
		case Knob(name).Get(given) != "":
			count++
		}
	}
	switch {
	case slices.ContainsFunc(s.names, b.Blames):
		s.Summary.Set("needs a change", kit.Warn)
		s.SetOpen(true)
	case count > 0:
		s.Summary.Set(fmt.Sprintf("%d set", count), kit.Accent)
	default:
		s.Summary.SetText("")
	}
}

func (p *panel) focus(name string) {
	for _, s := range p.sections {
		if slices.Contains(s.names, name) {
			s.SetOpen(true)
			kit.Reveal(s.Container)
		}
	}
	for _, control := range p.controls {
		if control.Name() == name {
			control.Focus()
		}
	}
}
