// Package launch turns a scenario into the command that starts a real engine.
//
// No engine has all of Tailroom's knobs, so an Export also says how each one
// fared, and holds the scenario that is left. Replaying that scenario gives the
// promise that the command can keep. Nothing here starts a program.
package launch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tailroom/engine"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
)

// Target is a real engine.
type Target string

// The targets.
const (
	VLLM     Target = "vllm"
	VLLM010  Target = "vllm-0.10"
	SGLang   Target = "sglang"
	TRTLLM   Target = "trtllm"
	LlamaCpp Target = "llama.cpp"
)

// Targets lists the targets, the default first.
func Targets() []Target { return []Target{VLLM, VLLM010, SGLang, TRTLLM, LlamaCpp} }

// TargetOf is the target for a scenario's engine. Sarathi and Orca, which are designs, give vLLM.
func TargetOf(name engine.Name) Target {
	if slices.Contains(Targets(), Target(name)) {
		return Target(name)
	}
	return VLLM
}

// Title is the engine's name in prose.
func (t Target) Title() string { return t.dialect().title }

// Options say what a scenario does not.
type Options struct {
	Target  Target // empty for the scenario's engine
	Weights string // a Hugging Face id or a path; empty for the model's usual id
	Port    int    // 0 for the engine's default

	// PluginDir is the folder from which vLLM loads Tailroom's plug-in, or empty for stock flags alone.
	// New writes nothing there.
	PluginDir string
	// StepLog is the file to which the plug-in logs each step. If it is empty, there is a log
	// only where the plug-in has no policy to enforce: steps.jsonl in PluginDir.
	StepLog string

	// Origin is the user's own command, file or log, which the export's Edit gives back. It may be nil.
	Origin *fromlog.Import

	acceptanceListed bool // by the trace that the export was fitted to
}

// Fidelity is how closely an engine follows a knob.
type Fidelity string

// The fidelities.
const (
	Exact       Fidelity = "exact"
	Approximate Fidelity = "approximate"
	Unavailable Fidelity = "unavailable"
)

// Mapping is what became of one knob.
type Mapping struct {
	Knob     string   `json:"knob"`
	Value    string   `json:"value"` // as the scenario has it
	Fidelity Fidelity `json:"fidelity"`
	Setting  string   `json:"setting"` // the engine's flags or configuration; empty if it needs or has none
	Note     string   `json:"note,omitempty"`
}

// Export is a scenario in a real engine's terms.
type Export struct {
	Target   Target    `json:"target"`
	Commands []Command `json:"commands"` // one for each node of a replica; in a split fleet, decode's and then prefill's
	Knobs    []Mapping `json:"knobs"`
	Notes    []string  `json:"notes"`
	Edit     *Edit     `json:"edit,omitempty"` // nil without an Origin

	// ScaledObject is the manifest for KEDA of a fleet that scales, and otherwise empty.
	ScaledObject string `json:"scaled_object,omitempty"`

	// Scenario has only the knobs that the commands carry, with the same traffic, classes and SLOs.
	Scenario scenario.Scenario `json:"-"`
	// Changed reports whether it would replay differently from the scenario that was given.
	Changed bool `json:"changed"`

	given   scenario.Scenario
	options Options

	bare     *scenario.Setup // with only the engine's knobs, and nothing in place of a floor
	standIns []standIn       // what could take the floor's place
	chosen   *standIn        // the one that did best on a trace; nil without one
}

// New exports a scenario. The error is a *scenario.Error.
//
// Without the plug-in, a prefill floor becomes the budget that leaves a prompt as much. Fit improves on that.
func New(given scenario.Scenario, o Options) (*Export, error) { return build(given, o, nil) }

// WithWeights returns the same export for other weights. What Fit chose is kept.
func (x *Export) WithWeights(weights string) (*Export, error) {
	o := x.options
	o.Weights = weights
	return build(x.given, o, x.chosen)
}

func build(given scenario.Scenario, o Options, chosen *standIn) (*Export, error) {
	asked, err := scenario.Resolve(given)
	if err != nil {
		return nil, err
	}
	o.Target = cmp.Or(o.Target, TargetOf(asked.Used.Engine))
	if err := o.check(); err != nil {
		return nil, err
	}
	d := o.Target.dialect().withoutLaterFlags(given.VLLMVersion)
	if err := d.checkGPUs(asked); err != nil {
		return nil, err
	}
	weights, weightsNote := chooseWeights(asked, o)
	noteStoredFormat(asked, weights)
	if o.Origin != nil && d.engine.IsVLLM() && o.Origin.Value("--block-size") == itoa(asked.Used.BlockSize) {
		d.rules["block_size"] = rule{} // their server runs with it, as some attention kernels allow
	}
	if o.usesPlugin(d, asked) {
		if err := d.addPlugin(asked, o); err != nil {
			return nil, err
		}
	}
	left, err := d.keep(asked)
	if err != nil {
		return nil, err
	}
	x := &Export{Target: o.Target, given: given.Clone(), options: o, chosen: chosen}
	if x.bare, err = d.resolve(left); err != nil {
		return nil, fmt.Errorf("with only the knobs that %s has: %w", d.title, err)
	}
	var usual standIn
	x.standIns, usual = d.standIns(asked, x.bare)
	x.Scenario = cmp.Or(chosen, &usual).applyTo(x.bare)
	kept, err := scenario.Resolve(x.Scenario)
	if err != nil {
		return nil, err
	}
	x.Changed = len(scenario.Diff(&asked.Used, &kept.Used)) > 0
	if o.Origin != nil && d.engine.IsVLLM() {
		d.keepDrafter(o.Origin, kept)
	}
	noteStoredFormat(kept, weights)
	d.offloadBesideHandOffs(kept)
	x.Knobs = slices.Concat(
		d.engineMapping(asked), d.mappings(asked, kept), d.classMappings(asked), d.fleetMappings(asked, kept))
	d.floorMappings(x.Knobs, asked, x.bare, kept)
	x.Commands = d.commands(kept, weights, o.Port)
	if kept.Used.Scales() {
		if x.ScaledObject, err = d.scaledObject(kept); err != nil {
			return nil, err
		}
	}
	if o.Origin != nil {
		x.Edit = x.edit(d, kept, weights)
		if x.Edit.Text != "" && !x.Edit.changes("--model") {
			weightsNote = ""
		}
	}
	x.Notes = append([]string{weightsNote, kept.Used.ModelWarning(), d.contextNote(kept), x.floorNote(usual), d.caveat}, d.pluginNotes(asked, kept)...)
	x.Notes = append(x.Notes, cachingNote(asked, kept), offloadingNote(kept))
	x.Notes = append(x.Notes, x.layoutNotes(d, kept)...)
	x.Notes = append(x.Notes, x.speculationNotes(kept)...)
	if x.ScaledObject != "" {
		x.Notes = append(x.Notes, "The fleet scales through KEDA. tailroom launch --keda-out FILE writes its ScaledObject.")
	}
	if kept.Prefill != nil {
		x.Notes = append(x.Notes, d.splitNote)
	}
	if o.Origin != nil {
		x.Notes = slices.Concat(x.Notes, []string{x.Edit.poolNote()}, o.Origin.Cautions())
	}
	x.Notes = slices.DeleteFunc(x.Notes, func(note string) bool { return note == "" })
	return x, nil
}

func (o Options) check() error {
	const highestPort = 65534 // the prefill command takes the next
	switch {
	case !slices.Contains(Targets(), o.Target):
		return refuse("there is no launch command for %q; the engines are %s",
			o.Target, strings.Trim(fmt.Sprint(Targets()), "[]"))
	case o.Port < 0 || o.Port > highestPort:
		return refuse("port %d is outside the range 1 to %d", o.Port, highestPort)
	case o.StepLog != "" && o.PluginDir == "":
		return refuse("the step log is written by the plug-in, so it needs a folder for the plug-in")
	}
	return nil
}

func refuse(format string, args ...any) error {
	return &scenario.Error{Message: fmt.Sprintf(format, args...)}
}

// Has reports whether a real engine can set a knob to a value with its stock flags.
// Knobs that do not belong to the engine, such as load and replicas, always can.
func Has(name engine.Name, knob, value string) bool {
	k, err := scenario.Lookup(knob)
	if err != nil {
		return false
	}
	var s scenario.Scenario
	if k.Set(&s, value) != nil {
		return false
	}
	value = k.Get(&s)
	return value == "" || !isEngines(k) || TargetOf(name).dialect().nearest(k, value) == value
}

// Deployable reports whether the scenario's engine has a stock flag for every knob that the scenario sets,
// and would be launched with its layout.
func Deployable(s *scenario.Scenario) bool {
	d := TargetOf(s.WithDefaults(false).Engine).dialect().withoutLaterFlags(s.VLLMVersion)
	for _, k := range scenario.Knobs() {
		if value := k.Get(s); value != "" && isEngines(k) && d.nearest(k, value) != value {
			return false
		}
	}
	settled := *s
	d.settleConflicts(&settled)
	return settled.Config == s.Config && LayoutObstacle(s) == "" &&
		!slices.ContainsFunc(s.Classes, func(c scenario.Class) bool { return c != withoutPolicies(c) })
}

// Script is the commands as text for a POSIX shell.
func (x *Export) Script() string {
	parts := make([]string, len(x.Commands))
	for i, c := range x.Commands {
		parts[i] = c.heading(x.given.PrefillGPU.Name != "") + c.String()
	}
	return strings.Join(parts, "\n\n")
}
