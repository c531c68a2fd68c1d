package fromlog

import (
	"fmt"
	"slices"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

// commandFlag is flag for a command or config file, where a value may be missing, a variable or a placeholder.
func (im *Import) commandFlag(name, value string) {
	key, plain := canonical(name, value)
	knob := knobOf(engine.VLLM, key)
	switch key {
	case "kv_cache_memory_bytes":
		knob = poolKnob
	case retentionKnob:
		knob = key
	}
	switch {
	case isSpeculation(key): // its keys are checked together
		im.flag(name, value)
	case key == "model_id": // KServe's name for it
		im.flag("model", value)
	case key == "model" && plain == "true":
	case knob != "" && (isUnresolved(value) || value == "" || plain == "true" && !takesNoValue(name)):
		im.remember(key, value)
		im.leaveOpen(knob, setting{name, value})
	default:
		im.close(knob)
		im.flag(name, value)
	}
}

// setChecked sets a knob from a flag that may be a variable or a placeholder.
func (im *Import) setChecked(knob, flag, value string) {
	if isUnresolved(value) {
		im.leaveOpen(knob, setting{flag, value})
		return
	}
	im.close(knob)
	im.set(knob, expandSuffix(value))
}

const noValue = "a placeholder or a variable that is not set, or is set only under a condition"

// leaveOpen records a flag whose value is not known, so that the user has to give its knob.
func (im *Import) leaveOpen(knob string, flag setting) {
	problem := fmt.Sprintf("%s is %q, %s", flag.knob, flag.value, noValue)
	switch {
	case flag.value == "" || flag.value == "true":
		problem = flag.knob + " has no value"
	case !isUnresolved(flag.value):
		problem = fmt.Sprintf("%s cannot be %q", flag.knob, flag.value)
	}
	im.close(knob)
	im.set(knob, "")
	im.open = append(im.open, setting{knob, problem})
}

func (im *Import) close(knob string) {
	im.open = slices.DeleteFunc(im.open, func(s setting) bool { return s.knob == knob })
}

func (f *filler) isGiven(knob string) bool {
	k, err := scenario.Lookup(knob)
	return err == nil && k.Get(&f.s) != ""
}

// openSettings refuses a setting that has no value, unless the scenario gives its knob.
func (f *filler) openSettings() error {
	if f.s.Model.Name == "" && len(f.models) > 0 && (isUnresolved(f.models[0]) || f.choice != nil) {
		switch _, unknown := f.findModel(); {
		case unknown == nil:
		case isUnresolved(f.models[0]):
			return f.refuse("model", "the model is %q, %s; fill that in, or set the model", f.models[0], noValue)
		default:
			return f.refuse("model", "%v; note that %s", unknown, f.choiceNote)
		}
	}
	for _, open := range f.open {
		if !f.isGiven(open.knob) && !f.yieldsToDrafter(open.knob) {
			return f.refuse(open.knob, "%s; fill that in, or set %s", open.value, open.knob)
		}
	}
	for _, note := range f.Import.notes {
		f.notef("%s", note)
	}
	return nil
}
