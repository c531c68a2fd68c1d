package fromlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tailroom/internal/lazy"
	"tailroom/internal/shellword"
	"tailroom/internal/vllmplugin"
)

var (
	assignment = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*=`)
	// keyword is a word before which no variable can be set, and passesOn one that hands its environment on.
	keyword  = lazy.Regexp(`^(\$|then|else|do|time|\{)$`)
	passesOn = lazy.Regexp(`^(exec|env|nohup|setsid|nice|uv|poetry|run|-m|-u|(.*/)?python[0-9.]*)$`)
)

// variable finds the last word before the server's arguments that sets a variable, as
// NAME=value does in front of the command, after export or after docker's -e.
func (c *command) variable(name string) (w word, ok bool) {
	all := regexp.MustCompile(`(?:^|\s)(["']?`+name+`=)`).FindAllStringSubmatchIndex(c.flat[:c.start], -1)
	for _, at := range slices.Backward(all) {
		if words, err := wordsUpTo(c.flat, at[2]); err == nil && len(words) > 0 && words[len(words)-1].from == at[2] {
			return words[len(words)-1], true
		}
	}
	return w, false
}

// environmentAt is where an assignment would reach the server, or -1 if the command
// runs it through something that has an environment of its own, such as docker, sudo or ssh.
func (c *command) environmentAt() int {
	words := c.before
	for len(words) > 0 && keyword().MatchString(words[0].value) {
		words = words[1:]
	}
	if len(words) == 0 || c.nested {
		return -1
	}
	program := words[len(words)-1].value
	blocks := func(w word) bool { return !assignment().MatchString(w.value) && !passesOn().MatchString(w.value) }
	if assignment().MatchString(program) || slices.ContainsFunc(words[:len(words)-1], blocks) {
		return -1
	}
	return words[0].from
}

// setVariables sets those variables that the text has a place for, and names the rest.
func setVariables(text string, variables map[string]string) (_ string, unset []string) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(variables))) {
		ok := false
		if c := findCommand(text); c != nil {
			text, ok = c.setVariable(name, variables[name])
		}
		if !ok {
			unset = slices.Insert(unset, 0, name)
		}
	}
	return text, unset
}

func (c *command) setVariable(name, value string) (text string, ok bool) {
	at := c.environmentAt()
	w, isSet := c.variable(name)
	old, isPath := strings.TrimPrefix(w.value, name+"="), name == shellword.PythonPath
	switch {
	case isSet && (old == value || isPath && slices.Contains(strings.Split(strings.Split(old, "${")[0], ":"), value)):
		return c.text, true
	case isSet && !isPath:
		return splice(c.text, w.from, w.to, shellword.Assignment(name, value)), true
	case at < 0:
		return c.text, false
	case isSet && w.from >= at: // the command's own path, which would replace one that is set before it
		inside := w.from + len(name+"=")
		if c.text[w.from:inside] != name+"=" {
			return c.text, false
		}
		return splice(c.text, inside, inside, shellword.Quote(value)+":"), true
	}
	separator := " "
	if strings.Contains(c.separator(), `\`) {
		line := c.text[strings.LastIndexByte(c.text[:at], '\n')+1:]
		separator = ` \` + lineEnd(c.text) + line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	}
	return splice(c.text, at, at, shellword.Assignment(name, value)+separator), true
}

const retentionVariable = "VLLM_PREFIX_CACHE_RETENTION_INTERVAL"

// readRetention takes in the variable that some releases have in place of a flag.
func (im *Import) readRetention(env *scope) {
	if interval, _ := env.get(retentionVariable); interval != "" {
		im.setChecked(retentionKnob, retentionVariable, interval)
	}
}

// readPolicy takes the knobs of Tailroom's plug-in from a command that loads it.
func (im *Import) readPolicy(env *scope) error {
	text, ok := env.get(vllmplugin.PolicyVariable)
	if !ok || im.Value("--scheduler-cls") != vllmplugin.Class {
		return nil
	}
	if strings.Contains(text, "$") {
		return nil // the policy is elsewhere, so the scheduler stays among what is not modelled
	}
	var p vllmplugin.Policy
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return fmt.Errorf("%s: %w", vllmplugin.PolicyVariable, err)
	}
	set := func(knob string, value float64, unit string) {
		if value != 0 {
			im.set(knob, strconv.FormatFloat(value, 'f', -1, 64)+unit)
		}
	}
	set("prefill_floor", float64(p.PrefillFloor), "")
	set("prefill_age_after", p.AgeAfterSeconds, "s")
	set("prefill_age_share", p.AgeShare, "")
	set("max_long_prefills", float64(p.MaxLongPrefills), "")
	set("long_prompt_tokens", float64(p.LongPromptTokens), "")
	im.values[vllmplugin.PolicyVariable] = p.String()
	im.NotModelled = slices.DeleteFunc(im.NotModelled, func(flag string) bool { return flag == "--scheduler-cls" })
	return nil
}
