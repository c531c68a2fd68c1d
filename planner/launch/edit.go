package launch

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"tailroom/engine/deploy"
	"tailroom/internal/lazy"
	"tailroom/internal/shellword"
	"tailroom/internal/vllmplugin"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
)

// Edit is the user's own command or file with an export's knobs. Text and Diff may hold
// the user's keys and tokens, so they are for showing and never for storing.
type Edit struct {
	Source  string       `json:"source"`
	Kind    fromlog.Kind `json:"kind"`
	Changes []Change     `json:"changes"` // from the source, edited or not; nil if it is not vLLM's

	Text string `json:"text,omitempty"`
	Diff string `json:"diff,omitempty"` // unified; empty if nothing changed
	// ByHand says what the user must still do, before Text starts what was replayed.
	ByHand []string `json:"by_hand,omitempty"`
	// NotEdited says why there is no Text, in words that can follow "because".
	NotEdited string `json:"not_edited,omitempty"`
}

// Change is a flag of vLLM, or a variable of its environment, that differs from the source's.
type Change struct {
	Flag string `json:"flag"`
	From string `json:"from"` // empty if the source does not set it
	To   string `json:"to"`   // empty if it is removed
}

// Text is what to hand to the user: their own command or file where it could be edited, and otherwise Script.
func (x *Export) Text() string {
	if x.Edit != nil && x.Edit.Text != "" {
		return x.Edit.Text
	}
	return x.Script()
}

// editor works out the Edit of one export.
type editor struct {
	Edit
	origin  *fromlog.Import
	dialect *dialect
	kept    *scenario.Setup
	env     map[string]string // that the exported command sets
}

func (x *Export) edit(d *dialect, kept *scenario.Setup, weights string) *Edit {
	origin := x.options.Origin
	e := &editor{origin: origin, dialect: d, kept: kept, env: maps.Clone(x.Commands[0].Env)}
	e.Source, e.Kind, e.Changes = origin.Name(), origin.Kind, []Change{}
	if other := origin.Engine(); !other.IsVLLM() {
		e.NotEdited = "it starts " + TargetOf(other).Title() + ", and only vLLM's commands are edited"
		e.Changes = nil
		return &e.Edit
	}
	before := e.read(origin)
	switch {
	case x.options.Weights != "":
		e.change("--model", weights)
	case !isAnotherModel(before, kept):
	case kept.Used.Model.Data == "" && weights != unknownWeights:
		e.change("--model", weights)
	default: // a config.json gives a shape, and need not lie beside any weights
		e.ByHand = append(e.ByHand, fmt.Sprintf("The scenario's model, %s, is not the size of the one that this "+
			"command loads. If you mean to serve it, name its weights.", kept.Used.Model.Name))
	}
	e.changeKnobs(before)
	e.changeGroups(before)
	e.changeRetention(before)
	e.changeOffloading()
	if x.options.Port > 0 {
		e.change("--port", itoa(x.options.Port))
	}
	if d.hasPlugin() {
		e.change("--scheduler-cls", vllmplugin.Class)
	}
	switch {
	case !d.engine.IsVLLM():
		e.NotEdited = "it is for vLLM, and this command is for " + d.title
	case kept.Prefill != nil:
		e.NotEdited = "a fleet that splits prefill from decode needs a command for each pool"
	case e.changesNodes(before):
		e.NotEdited = "its GPUs change, and with them the flags of each node"
	case e.changes("--max-cudagraph-capture-size") && d.rules[graphKnob].write != nil:
		e.NotEdited = d.title + " has another flag for the size of CUDA graphs"
	default:
		if err := e.rewrite(); err != nil {
			e.NotEdited, e.ByHand = err.Error(), nil
		}
	}
	if e.Text == "" && d.engine.IsVLLM() {
		e.changeGenerated(weights)
	}
	if d.hasPlugin() {
		e.change(vllmplugin.PolicyVariable, d.env[vllmplugin.PolicyVariable])
	}
	if interval := e.env[retentionVariable]; interval != "" {
		e.changeFrom(retentionVariable, retentionOf(before), interval)
	}
	return &e.Edit
}

// rewrite makes the changes, and then reads the text back to see that it starts what was exported.
func (e *editor) rewrite() error {
	edited, unset, err := e.origin.Edit(e.flags(), e.env)
	if err == nil && e.overrideTheRest(e.read(edited)) {
		edited, unset, err = e.origin.Edit(e.flags(), e.env)
	}
	if err != nil {
		return err
	}
	after := e.read(edited)
	if wrong := e.differences(after); len(wrong) > 0 {
		return fmt.Errorf("its %s could not be changed in place", wrong[0].Real.VLLM)
	}
	e.Text = edited.Text()
	e.Diff = udiff.Unified(e.Source, e.Source, e.origin.Text(), e.Text)
	if len(unset) > 0 {
		e.ByHand = append(e.ByHand, e.variablesByHand(unset))
	}
	if own := e.origin.Value("--scheduler-cls"); e.dialect.hasPlugin() && own != "" && own != vllmplugin.Class {
		e.ByHand = append(e.ByHand, "Check that you can do without "+own+", since the plug-in takes its place.")
	}
	e.checkThatItStarts(edited, after)
	return nil
}

var chosenGPUs = lazy.Regexp(`\w+_VISIBLE_DEVICES|--gpus[ =]["']*(device|[0-9])|--gres`)

// checkThatItStarts warns of what the edit leaves alone, and may yet keep the text from starting what was replayed.
func (e *editor) checkThatItStarts(edited *fromlog.Import, after *scenario.Setup) {
	if line := edited.BrokenLine(); line > 0 {
		e.ByHand = append(e.ByHand, fmt.Sprintf("A shell ends this command at line %d, and vLLM would not get "+
			"the flags after it. Remove any comment there, and make a backslash the line's last character.", line))
	}
	if slices.ContainsFunc(e.Changes, func(c Change) bool { return lacksDrafter(c.To) && !lacksDrafter(c.From) }) {
		e.ByHand = append(e.ByHand, nameTheDrafter(e.kept))
	}
	if after.Given.PrefixCacheRetentionInterval.Set && !e.kept.Used.PrefixCacheRetentionInterval.Set {
		e.ByHand = append(e.ByHand, "Remove "+retentionVariable+", which the replay does not have.")
	}
	used := &e.kept.Used
	if after.Given.MaxModelLen == 0 && edited.Value("--max-model-len") == "" &&
		used.MaxModelLen < e.kept.Deployment.Model.MaxLen {
		e.ByHand = append(e.ByHand, fmt.Sprintf("The replay has a context of %d tokens, less than the model's. "+
			"If vLLM finds its KV pool too small to start, add --max-model-len %[1]d.", used.MaxModelLen))
	}
	if gpus := e.kept.Deployment.GPUs(); gpus > e.originGPUs() && e.changesGPUs() && chosenGPUs().MatchString(e.Text) {
		e.ByHand = append(e.ByHand,
			fmt.Sprintf("Your text chooses its GPUs. Check that it gives vLLM %d of them.", gpus))
	}
	if e.origin.Commands() > 1 && e.Diff != "" {
		e.ByHand = append(e.ByHand, "Only one command of the replica was edited. Make the same changes to the others.")
	}
}

// sizeFlags multiply to a replica's GPUs.
var sizeFlags = []string{"--tensor-parallel-size", "--data-parallel-size", "--pipeline-parallel-size"}

func (e *Edit) changesGPUs() bool { return slices.ContainsFunc(sizeFlags, e.changes) }

// changesNodes reports whether a replica that has, or is to have, several nodes is spread over them in another way.
func (e *editor) changesNodes(before *scenario.Setup) bool {
	if size := before.Given.GPUsPerNode; size != 0 && size != e.kept.Deployment.GPUsPerNode() {
		return true
	}
	return e.changesGPUs() && (e.origin.Commands() > 1 || spansNodes(e.kept.Deployment))
}

func (e *editor) originGPUs() int {
	gpus := 1
	for _, flag := range sizeFlags {
		size, _ := strconv.Atoi(e.origin.Value(flag)) // a variable counts as 1
		gpus *= max(size, 1)
	}
	return gpus
}

// changes reports whether a flag is among the changes.
func (e *Edit) changes(flag string) bool {
	return slices.ContainsFunc(e.Changes, func(c Change) bool { return c.Flag == flag })
}

func (e *editor) flags() (flags []fromlog.Flag) {
	for _, c := range e.Changes {
		flags = append(flags, fromlog.Flag{Name: c.Flag, Value: c.To})
	}
	return flags
}

// change gives a flag a value, unless the source has it so already.
func (e *editor) change(flag, to string) { e.changeFrom(flag, e.origin.Value(flag), to) }

func (e *editor) changeFrom(flag, from, to string) {
	e.Changes = slices.DeleteFunc(e.Changes, func(c Change) bool { return c.Flag == flag })
	if from != to {
		e.Changes = append(e.Changes, Change{flag, from, to})
	}
}

// variablesByHand says how to give the server the variables that the text has no place for.
func (e *editor) variablesByHand(unset []string) string {
	env, lower := e.env, strings.ToLower(e.origin.Text())
	needs := "vLLM needs these"
	if e.dialect.hasPlugin() {
		needs = "The plug-in needs these"
	}
	inContainer := e.Kind == fromlog.Command && (strings.Contains(lower, "docker ") || strings.Contains(lower, "podman "))
	var words []string
	if !inContainer {
		for _, name := range unset {
			words = append(words, shellword.Assignment(name, env[name]))
		}
		return needs + " in the environment that vLLM starts in: " + strings.Join(words, " ")
	}
	mounts := map[string]bool{}
	for _, name := range unset {
		words = append(words, "-e "+shellword.Quote(name+"="+env[name]))
		switch name {
		case pythonPath:
			mounts[env[name]] = true
		case vllmplugin.StepLogVariable:
			mounts[filepath.Dir(env[name])] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(mounts)) {
		words = append(words, "-v "+shellword.Quote(dir+":"+dir))
	}
	return needs + " among the container's options, before the image's name: " + strings.Join(words, " ")
}

// usesPlugin reports whether the plug-in is asked for, or is loaded by the user's own command and can stay.
func (o Options) usesPlugin(d *dialect, asked *scenario.Setup) bool {
	loaded := o.Origin != nil && o.Origin.Value(vllmplugin.PolicyVariable) != ""
	return o.PluginDir != "" || loaded && d.engine.IsVLLM() && pluginObstacle(&asked.Used) == nil
}

func isAnotherModel(before, kept *scenario.Setup) bool {
	was, is := before.Given.Model, kept.Used.Model
	if was.Name == "" || was == is {
		return false
	}
	a, b := modelOf(was), kept.Deployment.Model
	if was.Data == "" && is.Data == "" {
		return a.Name != b.Name
	}
	paramsA, _ := a.Params()
	paramsB, _ := b.Params()
	return cmp.Or(paramsA, paramsB) != paramsB
}

func modelOf(source scenario.Source) deploy.Model {
	// The import has already read it.
	if source.Data == "" {
		model, _ := deploy.LookupModel(source.Name)
		return model
	}
	model, _ := deploy.ParseModel(source.Name, []byte(source.Data))
	return model
}
